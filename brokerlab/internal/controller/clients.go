package controller

import (
	"maps"
	"math"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// QuotaChange sets or removes one quota.
type QuotaChange struct {
	Key    string
	Value  float64
	Remove bool
}

// AlterQuotas changes the quotas of one entity.
func (e *Edit) AlterQuotas(entity metadata.QuotaEntity, changes []QuotaChange) error {
	if err := checkEntity(entity); err != nil {
		return err
	}
	quotas, seen := map[string]float64{}, map[string]bool{}
	maps.Copy(quotas, e.next.Quotas[entity])
	for _, change := range changes {
		if seen[change.Key] {
			return metadata.Refuse(kerr.InvalidRequest, "quota %q is named twice", change.Key)
		}
		seen[change.Key] = true
		if change.Remove {
			delete(quotas, change.Key)
			continue
		}
		if err := checkQuota(entity, change); err != nil {
			return err
		}
		quotas[change.Key] = change.Value
	}
	if !maps.Equal(quotas, e.next.Quotas[entity]) {
		e.records += differences(quotas, e.next.Quotas[entity])
		put(&e.next.Quotas, &e.copied.quotas, entity, quotas, len(quotas) > 0)
		e.changed = true
	}
	return nil
}

func checkEntity(entity metadata.QuotaEntity) error {
	if entity == (metadata.QuotaEntity{}) {
		return metadata.Refuse(kerr.InvalidRequest, "the quota names no entity")
	}
	for _, part := range []metadata.QuotaName{entity.User, entity.ClientID, entity.IP} {
		if part.Present && !part.Default && part.Name == "" {
			return metadata.Refuse(kerr.InvalidRequest, "the entity has an empty name")
		}
	}
	if entity.IP.Present && (entity.User.Present || entity.ClientID.Present) {
		return metadata.Refuse(kerr.InvalidRequest, "an ip quota cannot also name a user or client id")
	}
	if _, err := netip.ParseAddr(entity.IP.Name); entity.IP.Name != "" && err != nil {
		return metadata.Refuse(kerr.InvalidRequest, "%q is not an IP address", entity.IP.Name)
	}
	return nil
}

func checkQuota(entity metadata.QuotaEntity, q QuotaChange) error {
	limit, whole, forIP := math.MaxFloat64, false, false
	switch q.Key {
	case "producer_byte_rate", "consumer_byte_rate":
		limit, whole = math.MaxInt64, true
	case "request_percentage", "controller_mutation_rate":
	case "connection_creation_rate":
		limit, whole, forIP = math.MaxInt32, true, true
	default:
		return metadata.Refuse(kerr.InvalidRequest, "unknown quota %q", q.Key)
	}
	switch {
	case forIP != entity.IP.Present:
		return metadata.Refuse(kerr.InvalidRequest, "this kind of entity has no quota %s", q.Key)
	case math.IsNaN(q.Value) || q.Value <= 0 || q.Value > limit:
		return metadata.Refuse(kerr.InvalidRequest, "%s must be above 0 and at most %g", q.Key, limit)
	case whole && q.Value != math.Trunc(q.Value):
		return metadata.Refuse(kerr.InvalidRequest, "%s must be a whole number", q.Key)
	}
	return nil
}

// The range of SCRAM iteration counts that Kafka accepts.
const (
	MinIterations = 4096
	maxIterations = 16384
)

func checkCredentialKey(key metadata.CredentialKey) error {
	switch {
	case key.User == "":
		return metadata.Refuse(kerr.UnacceptableCredential, "the user's name is empty")
	case key.Mechanism != metadata.ScramSHA256 && key.Mechanism != metadata.ScramSHA512:
		return metadata.Refuse(kerr.UnsupportedSaslMechanism, "unknown SCRAM mechanism %d", key.Mechanism)
	}
	return nil
}

// SetCredential stores a user's SCRAM secret.
func (e *Edit) SetCredential(key metadata.CredentialKey, c metadata.Credential) error {
	if err := checkCredentialKey(key); err != nil {
		return err
	}
	if c.Iterations < MinIterations || c.Iterations > maxIterations {
		return metadata.Refuse(kerr.UnacceptableCredential, "%d iterations are outside the range of %d to %d",
			c.Iterations, MinIterations, maxIterations)
	}
	put(&e.next.Credentials, &e.copied.credentials, key, c, true)
	e.changed = true
	return nil
}

// DeleteCredential removes a user's SCRAM secret.
func (e *Edit) DeleteCredential(key metadata.CredentialKey) error {
	if err := checkCredentialKey(key); err != nil {
		return err
	}
	if _, ok := e.next.Credentials[key]; !ok {
		return metadata.Refuse(kerr.ResourceNotFound, "user %q has no credential for this mechanism", key.User)
	}
	put(&e.next.Credentials, &e.copied.credentials, key, metadata.Credential{}, false)
	e.changed = true
	return nil
}
