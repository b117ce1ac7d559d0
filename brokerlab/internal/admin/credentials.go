package admin

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sasl"
)

func (h *Handlers) describeCredentials(r *api.Request, req *kmsg.DescribeUserSCRAMCredentialsRequest) {
	resp, credentials := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse(), h.broker.Image().Credentials
	defer r.Reply(resp)
	refused := h.checkCluster(r, kmsg.ACLOperationDescribe)
	resp.ErrorCode, resp.ErrorMessage = metadata.Wire(refused)
	var users []string
	for _, u := range req.Users {
		users = append(users, u.Name)
	}
	if users == nil && refused == nil {
		for key := range credentials {
			users = append(users, key.User)
		}
		slices.Sort(users)
		users = slices.Compact(users)
	}
	for user, repeated := range distinct(users, func(user string) string { return user }) {
		var infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo
		for _, mechanism := range []metadata.Mechanism{metadata.ScramSHA256, metadata.ScramSHA512} {
			if c, ok := credentials[metadata.CredentialKey{User: user, Mechanism: mechanism}]; ok {
				infos = append(infos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
					Mechanism: int8(mechanism), Iterations: c.Iterations,
				})
			}
		}
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user}
		err := cmp.Or(refused, repeatedUser(repeated))
		if err == nil && infos == nil {
			err = metadata.Refuse(kerr.ResourceNotFound, "user %q has no credential", user)
		}
		if result.ErrorCode, result.ErrorMessage = metadata.Wire(err); err == nil {
			result.CredentialInfos = infos
		}
		resp.Results = append(resp.Results, result)
	}
}

// repeatedUser gives the error of [distinct] the code that the SCRAM APIs use.
func repeatedUser(err error) error {
	if err == nil {
		return nil
	}
	return metadata.Refuse(kerr.DuplicateResource, "%v", err)
}

// credentialChange sets a credential, or deletes it if upsert is nil.
type credentialChange struct {
	key    metadata.CredentialKey
	upsert *kmsg.AlterUserSCRAMCredentialsRequestUpsertion
}

func (h *Handlers) alterCredentials(r *api.Request, req *kmsg.AlterUserSCRAMCredentialsRequest) {
	var changes []credentialChange
	for _, d := range req.Deletions {
		changes = append(changes, credentialChange{
			key: metadata.CredentialKey{User: d.Name, Mechanism: metadata.Mechanism(d.Mechanism)},
		})
	}
	for _, u := range req.Upsertions {
		changes = append(changes, credentialChange{
			metadata.CredentialKey{User: u.Name, Mechanism: metadata.Mechanism(u.Mechanism)}, &u,
		})
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	refused := h.checkControllerAndCluster(r, kmsg.ACLOperationAlter)
	h.edit(r, resp, false, func(e *controller.Edit) {
		for change, repeated := range distinct(changes, func(c credentialChange) string { return c.key.User }) {
			err := cmp.Or(refused, repeatedUser(repeated))
			if u := change.upsert; err == nil && u != nil {
				err = e.SetCredential(change.key,
					sasl.Credential(change.key.Mechanism, u.Salt, u.SaltedPassword, u.Iterations))
			} else if err == nil {
				err = e.DeleteCredential(change.key)
			}
			result := kmsg.AlterUserSCRAMCredentialsResponseResult{User: change.key.User}
			result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
			resp.Results = append(resp.Results, result)
		}
	})
}
