package metadata

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// refusal is a Kafka error with the message that goes on the wire beside it.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.code }

// Refuse returns an error that wraps code and reads as the formatted message.
func Refuse(code *kerr.Error, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// Code returns the Kafka error code of err, which is 0 for nil.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	return kerr.UnknownServerError.Code
}

// maxMessage keeps a message that quotes a client's input within what a
// protocol string can hold.
const maxMessage = 2048

// Wire returns the error code and error message of a response.
func Wire(err error) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	message := err.Error()
	return Code(err), new(strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""))
}
