//go:build interop

package browser

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
)

// picture returns what the window shows.
func (b *tab) picture() image.Image {
	b.t.Helper()
	data, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	check(b.t, err)
	picture, err := png.Decode(bytes.NewReader(data))
	check(b.t, err)
	return picture
}

// colours counts the pixels of each colour.
func colours(picture image.Image) map[color.Color]int {
	pixels := map[color.Color]int{}
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			pixels[picture.At(x, y)]++
		}
	}
	return pixels
}

// brightness goes from 0 for a black picture to 1 for a white one.
func brightness(picture image.Image) float64 {
	var sum, white int
	for c, n := range colours(picture) {
		sum += n * int(color.GrayModel.Convert(c).(color.Gray).Y)
		white += n * 255
	}
	return float64(sum) / float64(white)
}

// writeSmallPNG keeps the commonest colours, and one of each rarer hue. That halves the file.
func writeSmallPNG(t *testing.T, path string, picture image.Image) {
	t.Helper()
	pixels := colours(picture)
	var palette color.Palette
	hues := map[[3]uint32]bool{}
	for _, c := range slices.SortedFunc(maps.Keys(pixels), func(a, b color.Color) int { return pixels[b] - pixels[a] }) {
		r, g, b, _ := c.RGBA()
		if hue := [3]uint32{r >> 13, g >> 13, b >> 13}; len(palette) < 64 || !hues[hue] {
			palette, hues[hue] = append(palette, c), true
		}
	}
	small := image.NewPaletted(picture.Bounds(), palette[:min(len(palette), 256)])
	draw.Draw(small, small.Bounds(), picture, image.Point{}, draw.Src)
	var file bytes.Buffer
	check(t, png.Encode(&file, small))
	check(t, os.WriteFile(path, file.Bytes(), 0o644))
}
