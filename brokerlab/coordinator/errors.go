package coordinator

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ErrorCode returns the code that a client sees for an operation's error.
// Errors of the log become errors of the coordinator, which clients retry.
func ErrorCode(err error) int16 {
	if err == nil {
		return 0
	}
	cause, ok := errors.AsType[*kerr.Error](err)
	if !ok {
		return kerr.UnknownServerError.Code
	}
	switch cause {
	case kerr.UnknownTopicOrPartition, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut:
		return kerr.CoordinatorNotAvailable.Code
	case kerr.NotLeaderForPartition, kerr.KafkaStorageError:
		return kerr.NotCoordinator.Code
	case kerr.NetworkException:
		return kerr.CoordinatorLoadInProgress.Code
	case kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidFetchSize:
		return kerr.UnknownServerError.Code
	}
	return cause.Code
}
