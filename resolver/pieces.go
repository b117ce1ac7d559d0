package resolver

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// sendPieces sends a request of one item that is too large for Kafka, piece by
// piece. The caller sees one reply, with each entry in its place. If a later piece
// fails, the earlier ones stand, so the outcome of the whole is unknown.
func (c *call) sendPieces(ctx context.Context, all pending) {
	sameWay := func(o *options) { o.broker, o.addr, o.versions = c.opts.broker, c.opts.addr, c.opts.versions }
	var joined Part
	var replies []kmsg.Response
	for i, piece := range c.spec.Pieces {
		result, err := c.r.Do(ctx, piece, sameWay)
		if err != nil {
			c.failPiece(all, i, result.Failed[0].Broker, result.Failed[0].Err)
			return
		}
		part := result.Parts[0]
		if code := apis.TopCode(part.Response); code != 0 && i == 0 {
			c.finish(part) // Kafka would have refused the whole in the same words.
			return
		} else if code != 0 {
			c.failPiece(all, i, part.Broker, kerr.ErrorForCode(code))
			return
		}
		joined.Broker = part.Broker
		joined.Repeated = joined.Repeated || part.Repeated
		replies = append(replies, part.Response)
	}
	joined.Response = c.merge(replies)
	c.finish(joined)
}

func (c *call) failPiece(all pending, piece int, broker int32, err error) {
	all.broker.ID = broker
	all.maybeApplied = piece > 0 && !errors.Is(err, ErrOutcomeUnknown)
	c.fail(all, fmt.Errorf("request %d of %d: %w", piece+1, len(c.spec.Pieces), err))
}
