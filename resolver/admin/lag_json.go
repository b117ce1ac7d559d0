package admin

import (
	"encoding/json"
	"time"
)

// GroupLagJSON is the JSON form of a group, as "kroute describe-groups -o json"
// gives it. What is not known is null, and an error is its text.
type GroupLagJSON struct {
	Group        string             `json:"group"`
	Type         *GroupType         `json:"type"`
	ProtocolType *string            `json:"protocol_type"`
	State        *string            `json:"state"`
	Coordinator  *int32             `json:"coordinator"`
	Protocol     *string            `json:"protocol"`
	Lag          *int64             `json:"lag"`
	LagComplete  bool               `json:"lag_complete"`
	Members      []MemberJSON       `json:"members"`
	Partitions   []PartitionLagJSON `json:"partitions"`
	Error        *string            `json:"error"`
}

// PartitionLagJSON is the JSON form of a position. The member is its id.
type PartitionLagJSON struct {
	Topic     string  `json:"topic"`
	Partition *int32  `json:"partition"`
	Committed *int64  `json:"committed"`
	Start     *int64  `json:"start"`
	End       *int64  `json:"end"`
	Lag       *int64  `json:"lag"`
	Expired   *int64  `json:"expired"`
	Member    *string `json:"member"`
	Error     *string `json:"error"`
}

// MemberJSON is the JSON form of a member, to embed in a caller's own.
type MemberJSON struct {
	ID         string            `json:"id"`
	InstanceID *string           `json:"instance_id"`
	ClientID   string            `json:"client_id"`
	Host       string            `json:"host"`
	Assigned   []TopicPartitions `json:"assigned"`
}

// JSON returns the member's JSON form.
func (m *GroupMember) JSON() MemberJSON {
	return MemberJSON{
		ID: m.ID, InstanceID: nilIfEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.Host,
		Assigned: append([]TopicPartitions{}, m.Assigned...),
	}
}

// MarshalJSON gives a [GroupLagJSON].
func (g GroupLag) MarshalJSON() ([]byte, error) { return json.Marshal(g.JSON()) }

// JSON returns the group's JSON form.
func (g *GroupLag) JSON() GroupLagJSON {
	lag, complete := g.KnownLag()
	out := GroupLagJSON{
		Group: g.Group, Type: nilIfEmpty(g.Type), State: nilIfEmpty(g.State), Protocol: nilIfEmpty(g.Protocol),
		Coordinator: nullIfNegative(g.Coordinator), Lag: nullIfNegative(lag), LagComplete: complete,
		Error: errorText(g.Err),
	}
	if g.Type != "" || g.ProtocolType != "" {
		out.ProtocolType = &g.ProtocolType
	}
	if g.State != "" || len(g.Members) > 0 {
		out.Members = make([]MemberJSON, len(g.Members))
		for i := range g.Members {
			out.Members[i] = g.Members[i].JSON()
		}
	}
	if g.Err == nil || len(g.Partitions) > 0 {
		out.Partitions = make([]PartitionLagJSON, len(g.Partitions))
		for i, p := range g.Partitions {
			out.Partitions[i] = p.JSON()
		}
	}
	return out
}

// MarshalJSON gives a [PartitionLagJSON].
func (p PartitionLag) MarshalJSON() ([]byte, error) { return json.Marshal(p.JSON()) }

// JSON returns the position's JSON form.
func (p PartitionLag) JSON() PartitionLagJSON {
	log := p.Log()
	out := PartitionLagJSON{
		Topic: log.Topic, Partition: nullIfNegative(log.Partition),
		Committed: nullIfNegative(p.Committed), Start: nullIfNegative(log.Start), End: nullIfNegative(log.End),
		Lag: nullIfNegative(p.Lag), Expired: nullIfNegative(p.Expired()), Error: errorText(log.Err),
	}
	if p.Member != nil {
		out.Member = &p.Member.ID
	}
	return out
}

func nullIfNegative[N int32 | int64](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

func errorText(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}

// BacklogJSON is the JSON form of the times in a [Backlog] or a [TopicBacklog], to
// embed in a caller's own. What is unknown or [Forever] is null.
type BacklogJSON struct {
	Behind    *float64 `json:"behind_seconds"`
	BehindMin *float64 `json:"behind_min_seconds"`
	BehindMax *float64 `json:"behind_max_seconds"`
	ExpiresIn *float64 `json:"expires_in_seconds"`
}

func newBacklogJSON(age Age, expiresIn func() (time.Duration, bool)) BacklogJSON {
	return BacklogJSON{
		Behind: seconds(age.Estimate()), BehindMin: seconds(age.Min, true), BehindMax: seconds(age.Max, true),
		ExpiresIn: seconds(expiresIn()),
	}
}

// JSON returns the backlog's times.
func (b *Backlog) JSON() BacklogJSON { return newBacklogJSON(b.Age, b.ExpiresIn) }

// MarshalJSON gives a [BacklogJSON] with the topics.
func (b Backlog) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		BacklogJSON
		Topics []TopicBacklog `json:"topics"`
	}{b.JSON(), append([]TopicBacklog{}, b.Topics...)})
}

// MarshalJSON gives a [BacklogJSON] with the position.
func (b TopicBacklog) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Topic     string `json:"topic"`
		Partition *int32 `json:"partition"`
		Offset    *int64 `json:"offset"`
		BacklogJSON
		Exact       bool `json:"exact"`
		SizeLimited bool `json:"size_limited"`
	}{
		b.Topic, nullIfNegative(b.Partition), nullIfNegative(b.Offset), newBacklogJSON(b.Age, b.ExpiresIn),
		b.Exact, b.SizeLimited,
	})
}

func seconds(d time.Duration, known bool) *float64 {
	if !known || d == Forever {
		return nil
	}
	return new(float64(d.Milliseconds()) / 1000)
}
