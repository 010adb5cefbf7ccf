package mad

import (
	"fmt"
	"strings"
)

// A Status is the outcome that a response reports; zero is success. It is an
// error, so a [Handler] can return one and errors.Is can find one.
type Status uint16

// The statuses that all classes share. The high byte belongs to the class.
const (
	StatusBusy              Status = 0x0001
	StatusRedirect          Status = 0x0002
	StatusBadVersion        Status = 0x0004
	StatusUnsupportedMethod Status = 0x0008
	StatusUnsupportedAttr   Status = 0x000c
	StatusInvalidValue      Status = 0x001c

	statusCodeBits  Status = 0x001c
	statusClassBits Status = 0xff00
	directionBit    Status = 0x8000
)

var statusCodeNames = map[Status]string{
	StatusBadVersion:        "unsupported class version",
	StatusUnsupportedMethod: "unsupported method",
	StatusUnsupportedAttr:   "unsupported method and attribute",
	StatusInvalidValue:      "invalid attribute value or modifier",
}

var saStatusNames = map[Status]string{
	0x0100: "no resources", 0x0200: "request invalid", 0x0300: "no records", 0x0400: "too many records",
	0x0500: "invalid GID", 0x0600: "insufficient components", 0x0700: "denied", 0x0800: "priority suggested",
}

// Error gives the number and what its common bits mean.
func (s Status) Error() string { return s.describe(0) }

func (s Status) describe(class Class) string {
	var meanings []string
	if s&StatusBusy != 0 {
		meanings = append(meanings, "busy")
	}
	if s&StatusRedirect != 0 {
		meanings = append(meanings, "redirected")
	}
	if name, ok := statusCodeNames[s&statusCodeBits]; ok {
		meanings = append(meanings, name)
	}
	if name, ok := saStatusNames[s&statusClassBits]; ok && class == ClassSA {
		meanings = append(meanings, name)
	}
	text := fmt.Sprintf("status 0x%04x", uint16(s))
	if len(meanings) > 0 {
		text += " (" + strings.Join(meanings, ", ") + ")"
	}
	return text
}

// A StatusError is a response whose status is not zero. It wraps that [Status].
type StatusError struct {
	From     Addr
	Header   Header // of the response
	Response []byte // a copy of its first MAD
	// Retries is how many earlier tries went unanswered. The peer may have acted on one of them.
	Retries int
}

// Error names the responder and the status.
func (e *StatusError) Error() string {
	return fmt.Sprintf("%v answered %v attribute %v with %s",
		e.From, e.Header.Class, e.Header.Attr, e.Header.Outcome().describe(e.Header.Class))
}

// Unwrap returns the [Status].
func (e *StatusError) Unwrap() error { return e.Header.Outcome() }
