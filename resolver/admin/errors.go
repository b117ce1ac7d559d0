package admin

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// explainedError is a Kafka error code with the broker's own explanation.
type explainedError struct {
	code    *kerr.Error
	message string
}

func (e *explainedError) Error() string { return e.code.Message + ": " + e.message }
func (e *explainedError) Unwrap() error { return e.code }

func brokerError(code int16, message *string) error {
	if code == 0 {
		return nil
	}
	if orZero(message) == "" {
		return kerr.TypedErrorForCode(code)
	}
	return &explainedError{kerr.TypedErrorForCode(code), *message}
}

// messageOf returns the broker's explanation, for kadm's ErrMessage fields.
func messageOf(err error) string {
	if e, ok := errors.AsType[*explainedError](err); ok {
		return e.message
	}
	return ""
}
