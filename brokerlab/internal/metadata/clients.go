package metadata

// The types of entity that a quota can name.
const (
	QuotaUser     = "user"
	QuotaClientID = "client-id"
	QuotaIP       = "ip"
)

// QuotaEntity is who a quota is for: a user, a client id, both, or an address.
type QuotaEntity struct{ User, ClientID, IP QuotaName }

// QuotaName is one part of a [QuotaEntity].
type QuotaName struct {
	// Present is false if the entity has no such part.
	Present bool
	// Default marks the part that stands for every name without its own quota.
	Default bool
	Name    string
}

// Part returns the part of the entity with this type, or nil for an unknown type.
func (e *QuotaEntity) Part(entityType string) *QuotaName {
	switch entityType {
	case QuotaUser:
		return &e.User
	case QuotaClientID:
		return &e.ClientID
	case QuotaIP:
		return &e.IP
	}
	return nil
}

// Mechanism is a SCRAM mechanism, numbered as on the wire.
type Mechanism int8

// The SCRAM mechanisms.
const (
	ScramSHA256 Mechanism = 1
	ScramSHA512 Mechanism = 2
)

// CredentialKey names a user's secret for one mechanism.
type CredentialKey struct {
	User      string
	Mechanism Mechanism
}

// Credential is what a SCRAM server keeps in place of a password.
type Credential struct {
	Salt, StoredKey, ServerKey []byte
	Iterations                 int32
}
