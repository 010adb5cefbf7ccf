package sim

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/madstack/madstack/internal/ibsimwire"
)

const (
	maxGuests    = 1024
	reapInterval = 500 * time.Millisecond
)

// Serve offers the fabric to other processes over ibsim's socket protocol, until
// the result or the fabric is closed. Clients find it by name, their
// IBSIM_SOCKNAME, and name their node as for [Fabric.Attach]. Any process in the
// same network namespace can attach.
//
// It takes 1,024 clients at once. One that stops reading loses the packets past
// its first 65,536, and one that dies is detached within a second.
//
// The error wraps [syscall.EADDRINUSE] if the name is taken, and
// [errors.ErrUnsupported] on any system but Linux.
func (f *Fabric) Serve(name string) (io.Closer, error) {
	s, err := f.listen(name)
	if err != nil {
		return nil, fmt.Errorf("serve the simulated fabric as %q: %w", name, err)
	}
	return s, nil
}

// A server is one control socket. Only its goroutine touches guests.
type server struct {
	fabric  *Fabric
	name    string
	control *net.UnixConn
	guests  map[string]*guest // by the address of their control sockets
	running sync.WaitGroup
	err     error // why it stopped before it was closed
}

func (f *Fabric) listen(name string) (*server, error) {
	switch {
	case runtime.GOOS != "linux":
		return nil, fmt.Errorf("%w: %s has no abstract unix sockets", errors.ErrUnsupported, runtime.GOOS)
	case name == "" || len(name) > ibsimwire.MaxName || strings.ContainsRune(name, 0):
		return nil, fmt.Errorf("want a name of 1 to %d bytes, with no NUL", ibsimwire.MaxName)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.served.stopped {
		return nil, errGone
	}
	control, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: ibsimwire.ControlSocket(name)})
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("another simulator has that name: %w", syscall.EADDRINUSE)
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		return nil, op.Err // without the socket's name, which ends in a NUL
	} else if err != nil {
		return nil, err
	}
	s := &server{fabric: f, name: name, control: control, guests: map[string]*guest{}}
	f.served.servers = append(f.served.servers, s)
	s.running.Go(s.run)
	return s, nil
}

// Close detaches every client and frees the name.
func (s *server) Close() error {
	_ = s.control.Close() // fails only the second time
	s.running.Wait()
	f := s.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	f.served.servers = slices.DeleteFunc(f.served.servers, func(other *server) bool { return other == s })
	return s.err
}

func (f *Fabric) stopServing() {
	f.mu.Lock()
	servers := slices.Clone(f.served.servers)
	f.served.stopped = true
	f.mu.Unlock()
	for _, s := range servers {
		_ = s.Close() // its own closer reports the same
	}
}

func (s *server) run() {
	defer func() {
		_ = s.control.Close() // clients must not wait on a server that has failed
		for address := range s.guests {
			s.detach(address)
		}
	}()
	for {
		_ = s.control.SetReadDeadline(time.Now().Add(reapInterval)) // the read reports a closed socket
		switch err := s.answerAll(); {
		case errors.Is(err, os.ErrDeadlineExceeded):
			s.reap()
		case errors.Is(err, net.ErrClosed):
			return
		default:
			s.err = fmt.Errorf("serve the simulated fabric as %q: %w", s.name, err)
			return
		}
	}
}

// answerAll answers control messages until a read fails.
func (s *server) answerAll() error {
	var buf [ibsimwire.ControlSize + 1]byte
	for {
		n, from, err := s.control.ReadFromUnix(buf[:])
		if err != nil {
			return err
		}
		question, err := ibsimwire.ParseControl(buf[:n])
		if err != nil || from == nil {
			continue // a liveness probe, or noise
		}
		address := from.Name + "\x00" // package net cuts an abstract name at its NUL
		// A client that cannot take its answer is dead or not listening, and only it suffers.
		_ = ibsimwire.Answer(s.control, address, s.answer(address, question))
	}
}

// reap detaches the clients that have died.
func (s *server) reap() {
	for address := range s.guests {
		// Connecting sends nothing. A live client forbids it, and a dead one's name is gone.
		conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: address})
		if err == nil {
			_ = conn.Close() // nothing was written
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			s.detach(address)
		}
	}
}

func (s *server) detach(address string) {
	if g := s.guests[address]; g != nil {
		delete(s.guests, address)
		g.close()
	}
}
