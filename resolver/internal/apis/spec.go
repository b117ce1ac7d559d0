package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// Spec is what is known about one request.
type Spec struct {
	Shape
	// Route is the API's row in the table, unless the request's content changes it.
	Route routing.Route
	// possible are the versions that can carry what the request means, and usual
	// those of them that are used unless the caller pins another.
	possible, usual Range
	// TopicIDsFrom, if set, is the first version at which the topics that the
	// request names must be given by id.
	TopicIDsFrom int16
	// BatchFrom is the first version at which a request may hold several items.
	BatchFrom int16
	// Pieces, if set, are what a request of one item must be sent as, because it is
	// over one of Kafka's limits. Merge joins their replies.
	Pieces []kmsg.Request
	// records, if set, gives the number of records that an item costs the controller.
	records func(item int) int
	// Teaches, if set, reads what a reply says about routes.
	Teaches func(kmsg.Response) Lesson

	// DryRun is set for a write that only asks whether it would be accepted.
	DryRun bool
	// MayCreate is set for a read that makes a new cluster create an internal topic.
	MayCreate bool
	// Slow is set for a read that a broker may rightly take long over.
	Slow bool
	// NoReply is set if the broker sends no reply.
	NoReply bool
	// Sticky is set for a read that any broker serves, but only one may get.
	Sticky bool
	// Local is set if any broker serves the request from its own state, so that
	// a wrong one gives no sign of it.
	Local bool
	// AnyController is set if a standby controller answers as well as the active one.
	AnyController bool
	// OfConnection is set if the request is part of opening a connection.
	OfConnection bool
	// Sparse is set if an item that a reply leaves out is finished all the same.
	Sparse bool
	// Session is set if a reply uses up the request's session epoch, so that a
	// repeat could only fail and hide the first error.
	Session bool
	// CopiesTopCode is set if Sift copies a reply's top-level code into its items.
	CopiesTopCode bool
}

// Lesson is what a reply says about routes.
type Lesson struct {
	// Groups and Transactions are ids that the sender coordinates.
	Groups, Transactions []string
	// Created and Deleted are topics.
	Created, Deleted []string
	// Unknown are topics that the sender has not heard of.
	Unknown []string
}

// Of gives the spec of a request.
func Of(req kmsg.Request) *Spec {
	for _, family := range []func(kmsg.Request) *Spec{
		groupSpec, memberSpec, offsetSpec, transactionSpec, partitionSpec, topicSpec, clusterSpec, accessSpec,
	} {
		if spec := family(req); spec != nil {
			return spec
		}
	}
	return plain(req)
}

func newSpec(req kmsg.Request, shape Shape) *Spec {
	spec := &Spec{
		Shape: shape, Route: routing.Of(kmsg.Key(req.Key())),
		possible: Range{Max: req.MaxVersion()}, usual: AnyVersion(),
	}
	if flag := ValidateOnly(req); flag != nil && *flag {
		spec.DryRun = true
		spec.Route.ResendSafe = true
	}
	return spec
}

// ValidateOnly returns the field that makes a write a dry run, or nil if it has none.
func ValidateOnly(req kmsg.Request) *bool {
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		return &req.ValidateOnly
	case *kmsg.CreatePartitionsRequest:
		return &req.ValidateOnly
	case *kmsg.AlterConfigsRequest:
		return &req.ValidateOnly
	case *kmsg.IncrementalAlterConfigsRequest:
		return &req.ValidateOnly
	case *kmsg.AlterClientQuotasRequest:
		return &req.ValidateOnly
	case *kmsg.UpdateFeaturesRequest:
		return &req.ValidateOnly
	}
	return nil
}

// plain is the spec of a request that does not divide and names no id.
func plain(req kmsg.Request) *Spec { return keyed(req, "") }

// keyed is the spec of a request that goes whole to the coordinator of id.
func keyed(req kmsg.Request, id string) *Spec {
	return newSpec(req, whole[kmsg.Response](req, id, nil))
}

// Undivided makes req one item. It serves a request that names no item and
// still has a meaning at one broker, such as a fetch in a session.
func (s *Spec) Undivided(req kmsg.Request) {
	s.Shape = whole[kmsg.Response](req, "", nil)
	s.records = nil
}

// Quick reports whether the request is a read that a broker answers at once,
// and that may be repeated.
func (s *Spec) Quick() bool { return !s.Slow && !s.Route.Mutates && s.Route.ResendSafe }

// Repeatable reports whether a broker may get the request twice with no harm.
func (s *Spec) Repeatable() bool { return s.Route.ResendSafe && !s.Session }
