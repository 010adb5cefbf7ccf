package ibsim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
)

const (
	answerWait  = 5 * time.Second       // for a control message's answer
	closeWait   = time.Second           // for each step of leaving
	stoppedWait = 50 * time.Millisecond // for the steps after one that it ignored
	abandonWait = time.Minute           // for the answer to a Connect that nobody awaits any more
	maxPID      = 1 << 22               // C clients name their sockets by process ID
)

var (
	errAbsent  = errors.New("no simulator is listening: start ibsim, or check its IBSIM_SOCKNAME")
	errExited  = errors.New("the simulator has exited")
	errSilent  = fmt.Errorf("the simulator does not answer, and may be stopped or waiting for Start: %w", os.ErrDeadlineExceeded)
	errRefused = errors.New("the simulator refused")

	longAgo = time.Unix(1, 0)
)

// A session is a client's two sockets and its slot.
type session struct {
	name    string
	id      ibsimwire.ClientID
	slot    ibsimwire.Slot
	routed  bool // the simulator takes Claim and Release
	control *net.UnixConn
	data    *net.UnixConn

	turn chan struct{} // holds a token during a question, and guards owed
	owed int           // answers yet to come; only their order ties them to questions
}

// attach takes a slot in the simulator.
func attach(ctx context.Context, config Config) (*session, error) {
	s, err := openSession(config.Name)
	if err != nil {
		return nil, err
	}
	// ibsim exits if our socket is gone when it reads Connect, so the question outlives ctx.
	joined := make(chan error, 1)
	go func() {
		err := s.join(config.Host)
		if err != nil {
			s.closeSockets()
		}
		joined <- err
	}()
	ctx, cancel := context.WithTimeoutCause(ctx, answerWait, errSilent)
	defer cancel()
	select {
	case err := <-joined:
		return s, err
	case <-ctx.Done():
		go func() {
			if <-joined == nil {
				_ = s.leave(closeWait) // nobody is left to tell
				s.closeSockets()
			}
		}()
		return nil, context.Cause(ctx)
	}
}

func openSession(name string) (*session, error) {
	s := &session{name: name, id: maxPID + rand.N[ibsimwire.ClientID](math.MaxInt32-maxPID), turn: make(chan struct{}, 1)}
	var err error
	s.control, err = net.DialUnix("unixgram",
		&net.UnixAddr{Name: ibsimwire.ClientControlSocket(name, s.id)}, &net.UnixAddr{Name: ibsimwire.ControlSocket(name)})
	if isHangUp(err) {
		return nil, fmt.Errorf("%w: %w", mad.ErrDeviceGone, errAbsent)
	} else if err != nil {
		return nil, bare(err)
	}
	if s.data, err = net.ListenUnixgram("unixgram", &net.UnixAddr{Name: ibsimwire.ClientSocket(name, s.id)}); err != nil {
		return nil, errors.Join(bare(err), s.control.Close())
	}
	return s, nil
}

func (s *session) join(host string) error {
	err := s.connect(host)
	if errors.Is(err, errRefused) && host != "" {
		// A refusal gives no reason, but only a full simulator refuses its default node too.
		if err = s.connect(""); err == nil {
			return errors.Join(fmt.Errorf("host %q: %w; want a node's name or description, as in the net file", host, ErrUnknownHost), s.leave(closeWait))
		}
	}
	switch {
	case errors.Is(err, errRefused) && s.routed:
		return ErrNoSlot
	case errors.Is(err, errRefused):
		return fmt.Errorf("%w: all %d are taken; on ibsim's console, Attached lists them and X frees one", ErrNoSlot, ibsimwire.MaxClients)
	case err != nil:
		return err
	}
	if err := connectSocket(s.data, ibsimwire.SlotSocket(s.name, s.slot)); err != nil {
		return errors.Join(err, s.leave(closeWait))
	}
	return nil
}

func (s *session) connect(host string) error {
	hello := ibsimwire.Hello{ID: uint32(s.id), Node: host, Dialect: ibsimwire.OfferRoutes}
	answer, err := s.ask(context.Background(), abandonWait, ibsimwire.Connect, hello.Data())
	hello = answer.Hello()
	s.slot, s.routed = ibsimwire.Slot(hello.ID), hello.Dialect == ibsimwire.AcceptRoutes
	return err
}

// leave frees the slot.
func (s *session) leave(wait time.Duration) error {
	_, err := s.ask(context.Background(), wait, ibsimwire.Disconnect, ibsimwire.Data{})
	return err
}

func (s *session) closeSockets() {
	_, _ = s.control.Close(), s.data.Close() // datagram sockets have nothing to lose
}

// ask sends a control message and returns the data of its answer.
func (s *session) ask(ctx context.Context, wait time.Duration, kind ibsimwire.Type, data ibsimwire.Data) (ibsimwire.Data, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait, errSilent)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ibsimwire.Data{}, context.Cause(ctx)
	}
	defer interruptOn(ctx, s.control)()

	answer, err := s.exchange(ibsimwire.Control{Slot: s.slot, Type: kind, Data: data})
	switch {
	case isHangUp(err), err != nil && isHangUp(s.probe()): // it may have exited with our question unanswered
		err = fmt.Errorf("%w: %w", mad.ErrDeviceGone, errExited)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = context.Cause(ctx)
	case err != nil:
		err = bare(err)
	case answer.Type != kind:
		err = errRefused
	}
	return answer.Data, err
}

func (s *session) exchange(question ibsimwire.Control) (ibsimwire.Control, error) {
	if _, err := s.control.Write(question.Bytes()); err != nil {
		return ibsimwire.Control{}, err
	}
	var buf [ibsimwire.ControlSize + 1]byte
	for s.owed++; ; {
		n, err := s.control.Read(buf[:])
		if err != nil {
			return ibsimwire.Control{}, err
		}
		if s.owed--; s.owed == 0 {
			return ibsimwire.ParseControl(buf[:n])
		}
	}
}

// probe fails if the simulator has exited, which a reader of datagrams is never told.
// ibsim ignores an empty message, so a stopped one owes no answer for it.
func (s *session) probe() error {
	if hasUnread(s.control) {
		return nil // it is alive, and its short queue must keep room for Disconnect
	}
	raw, err := s.control.SyscallConn()
	if err != nil {
		return err
	}
	return sendEmpty(raw)
}

// interruptOn fails conn's calls once ctx is done, until the result is called.
func interruptOn(ctx context.Context, conn net.Conn) (restore func()) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(longAgo) // fails only when closed, which interrupts too
		close(interrupted)
	})
	return func() {
		if !stop() {
			<-interrupted
			_ = conn.SetDeadline(time.Time{})
		}
	}
}

// isHangUp reports whether err means that a socket's peer is not there.
func isHangUp(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNRESET)
}

// bare drops the socket names from an error, because they end in a NUL.
func bare(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
