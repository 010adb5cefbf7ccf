package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
)

const privateFile = 0o600

func (o *Options) setPcap(path string) error {
	if o.Pcap = path; path == "" || path == "-" {
		return errors.New("want the name of a file")
	}
	return nil
}

// record puts the tap that --pcap asks for on a transport, which it closes if that fails.
func (a *App) record(ctx context.Context, t *Target, transport mad.Transport) (mad.Transport, error) {
	o := &a.Options
	if o.Pcap == "" {
		return transport, nil
	}
	// Opening a named pipe waits for its reader.
	file, err := Await(ctx, func() (*os.File, error) { return createCapture(o.Pcap, o.Sim, o.NameMap) })
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--pcap: %w", err), transport.Close())
	}
	recording := &recording{file: file, w: newInterruptibleFile(ctx, file), onError: func(err error) {
		a.Notef("going on without --pcap: %v", err)
	}}
	t.closers = append(t.closers, recording)
	tapped, err := capture.Tap(ctx, transport, recording, capture.TapConfig{ShowKeys: o.ShowKeys})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--pcap: %w", err), transport.Close())
	}
	return tapped, nil
}

// A recording is --pcap's file. A write that fails, even the header's, ends the
// recording but not the command, so its error is kept for Close.
type recording struct {
	file    *os.File
	w       io.Writer
	onError func(error)
	err     error
}

func (r *recording) Write(p []byte) (int, error) {
	if r.err == nil {
		if _, r.err = r.w.Write(p); r.err != nil {
			r.onError(r.err)
		}
	}
	return len(p), nil
}

func (r *recording) Close() error {
	if err := errors.Join(r.err, r.file.Close()); err != nil {
		return fmt.Errorf("--pcap: the capture is incomplete: %w", err)
	}
	return nil
}

// createCapture makes an empty private file, unless path is a pipe or a device, or one of the run's inputs.
func createCapture(path string, inputs ...string) (*os.File, error) {
	if old, err := os.Stat(path); err == nil && old.Mode().IsRegular() {
		for _, input := range inputs {
			if info, err := os.Stat(input); err == nil && os.SameFile(old, info) {
				return nil, fmt.Errorf("%s is also an input, and would be overwritten", path)
			}
		}
		if err := os.Chmod(path, privateFile); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
}
