package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/madstack/madstack/internal/httpserve"
)

const jsonType = "application/json"

// An answer is a response that is packed once, and sent to any number of viewers.
type answer struct {
	contentType string
	etag        string // of the content, so it holds from one reading to the next if nothing changed
	gzipped     []byte
}

func pack(contentType string, body []byte) *answer {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body) // a buffer takes everything
	_ = w.Close()
	sum := sha256.Sum256(body)
	return &answer{contentType, fmt.Sprintf(`W/"%x"`, sum[:12]), packed.Bytes()}
}

func (a *answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("ETag", a.etag)
	header.Set("Vary", "Accept-Encoding")
	if r.Header.Get("If-None-Match") == a.etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	header.Set("Content-Type", a.contentType)
	var body io.Reader = bytes.NewReader(a.gzipped)
	if httpserve.AcceptsGzip(r) {
		header.Set("Content-Encoding", "gzip")
		header.Set("Content-Length", strconv.Itoa(len(a.gzipped)))
	} else {
		body, _ = gzip.NewReader(body) // pack wrote it
	}
	_, _ = io.Copy(w, body) // it fails only when the viewer has gone
}

// maxCached bounds the bytes that one reading keeps of its answers and their URLs.
const maxCached = 16 << 20

// A cache has the answers for one reading. Viewers that ask at once share the work.
type cache struct {
	mu      sync.Mutex
	answers map[string]func() (*answer, error)
	size    int
}

func (c *cache) get(key string, compute func() (*answer, error)) (*answer, error) {
	c.mu.Lock()
	if c.answers == nil || c.size > maxCached {
		c.answers, c.size = map[string]func() (*answer, error){}, 0
	}
	get := c.answers[key]
	if get == nil {
		get = sync.OnceValues(func() (*answer, error) {
			const overhead = 1024
			a, err := compute()
			c.mu.Lock()
			defer c.mu.Unlock()
			c.size += overhead + len(key)
			if a != nil {
				c.size += cap(a.gzipped)
			}
			return a, err
		})
		c.answers[key] = get
	}
	c.mu.Unlock()
	return get()
}

// A notFoundError is about something that the fabric does not have.
type notFoundError struct{ error }

func notFoundf(format string, args ...any) error { return notFoundError{fmt.Errorf(format, args...)} }

var errNotRead = errors.New("the fabric has not been read yet")

func httpStatus(err error) int {
	if errors.Is(err, errNotRead) {
		return http.StatusServiceUnavailable
	}
	if _, ok := errors.AsType[notFoundError](err); ok {
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}
