package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// noTimestamp fills the times of a token that was refused.
const noTimestamp = -1

func (h *Handlers) tokenSecret() string {
	return metadata.StaticConfig(h.broker.Statics).String(metadata.TokenSecret)
}

// checkTokenAccess admits clients that have logged in with something other than a token.
func (h *Handlers) checkTokenAccess(r *api.Request) error {
	switch {
	case r.Session.Principal == api.Anonymous || r.Session.ByToken:
		return kerr.DelegationTokenRequestNotAllowed
	case h.tokenSecret() == "":
		return kerr.DelegationTokenAuthDisabled
	}
	return nil
}

func splitPrincipal(principal string) (kind, name string) {
	kind, name, _ = strings.Cut(principal, ":")
	return kind, name
}

func (h *Handlers) createToken(r *api.Request, req *kmsg.CreateDelegationTokenRequest) {
	token, err := h.requestedToken(r, req)
	resp := kmsg.NewPtrCreateDelegationTokenResponse()
	resp.PrincipalType, resp.PrincipalName = splitPrincipal(token.Owner)
	resp.TokenRequesterPrincipalType, resp.TokenRequesterPrincipalName = splitPrincipal(token.Requester)
	if err != nil {
		resp.ErrorCode = metadata.Code(err)
		resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp = noTimestamp, noTimestamp, noTimestamp
		r.Reply(resp)
		return
	}
	h.edit(r, resp, false, func(e *controller.Edit) {
		t := e.CreateToken(token, req.MaxLifetimeMillis)
		resp.TokenID, resp.HMAC = t.ID, t.HMAC(h.tokenSecret())
		resp.IssueTimestamp = t.Issued.UnixMilli()
		resp.ExpiryTimestamp = t.Expires.UnixMilli()
		resp.MaxTimestamp = t.Ends.UnixMilli()
	})
}

// requestedToken returns the principals of a new token, and why it cannot be made.
func (h *Handlers) requestedToken(r *api.Request, req *kmsg.CreateDelegationTokenRequest) (metadata.Token, error) {
	t := metadata.Token{Owner: r.Session.Principal, Requester: r.Session.Principal}
	if name := req.OwnerPrincipalName; name != nil && *name != "" {
		if req.OwnerPrincipalType == nil {
			return t, kerr.InvalidPrincipalType
		}
		t.Owner = *req.OwnerPrincipalType + ":" + *name
	}
	if err := h.checkTokenAccess(r); err != nil {
		return t, err
	}
	if t.Owner != t.Requester &&
		!h.broker.Authorize(r.Session, kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, t.Owner) {
		return t, kerr.DelegationTokenAuthorizationFailed
	}
	for _, renewer := range req.Renewers {
		if renewer.PrincipalType != "User" {
			return t, kerr.InvalidPrincipalType
		}
		t.Renewers = append(t.Renewers, "User:"+renewer.PrincipalName)
	}
	return t, nil
}

func (h *Handlers) renewToken(r *api.Request, req *kmsg.RenewDelegationTokenRequest) {
	resp := kmsg.NewPtrRenewDelegationTokenResponse()
	h.edit(r, resp, false, func(e *controller.Edit) {
		resp.ErrorCode, resp.ExpiryTimestamp = h.moveExpiry(r, e.RenewToken, req.HMAC, req.RenewTimeMillis)
	})
}

func (h *Handlers) expireToken(r *api.Request, req *kmsg.ExpireDelegationTokenRequest) {
	resp := kmsg.NewPtrExpireDelegationTokenResponse()
	h.edit(r, resp, false, func(e *controller.Edit) {
		resp.ErrorCode, resp.ExpiryTimestamp = h.moveExpiry(r, e.ExpireToken, req.HMAC, req.ExpiryPeriodMillis)
	})
}

// expiryChange is the renewal or the expiry of a token.
type expiryChange func(principal string, mac []byte, periodMillis int64) (metadata.Token, error)

func (h *Handlers) moveExpiry(r *api.Request, change expiryChange, mac []byte, period int64) (code int16, at int64) {
	if err := h.checkTokenAccess(r); err != nil {
		return metadata.Code(err), noTimestamp
	}
	t, err := change(r.Session.Principal, mac, period)
	if err != nil {
		return metadata.Code(err), noTimestamp
	}
	return 0, t.Expires.UnixMilli()
}

func (h *Handlers) describeTokens(r *api.Request, req *kmsg.DescribeDelegationTokenRequest) {
	resp, tokens := kmsg.NewPtrDescribeDelegationTokenResponse(), h.broker.Image().Tokens
	defer r.Reply(resp)
	if resp.ErrorCode = metadata.Code(h.checkTokenAccess(r)); resp.ErrorCode != 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(tokens)) {
		t := tokens[id]
		involved := func(o kmsg.DescribeDelegationTokenRequestOwner) bool {
			return t.Involves(o.PrincipalType + ":" + o.PrincipalName)
		}
		if (req.Owners == nil || slices.ContainsFunc(req.Owners, involved)) && h.maySeeToken(r, t) {
			resp.TokenDetails = append(resp.TokenDetails, h.tokenDetail(t))
		}
	}
}

func (h *Handlers) maySeeToken(r *api.Request, t metadata.Token) bool {
	return t.Involves(r.Session.Principal) ||
		h.broker.Authorize(r.Session, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeDelegationToken, t.ID) ||
		h.broker.Authorize(r.Session, kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, t.Owner)
}

func (h *Handlers) tokenDetail(t metadata.Token) kmsg.DescribeDelegationTokenResponseTokenDetail {
	d := kmsg.DescribeDelegationTokenResponseTokenDetail{
		TokenID: t.ID, HMAC: t.HMAC(h.tokenSecret()),
		IssueTimestamp: t.Issued.UnixMilli(), ExpiryTimestamp: t.Expires.UnixMilli(), MaxTimestamp: t.Ends.UnixMilli(),
	}
	d.PrincipalType, d.PrincipalName = splitPrincipal(t.Owner)
	d.TokenRequesterPrincipalType, d.TokenRequesterPrincipalName = splitPrincipal(t.Requester)
	for _, principal := range t.Renewers {
		var renewer kmsg.DescribeDelegationTokenResponseTokenDetailRenewer
		renewer.PrincipalType, renewer.PrincipalName = splitPrincipal(principal)
		d.Renewers = append(d.Renewers, renewer)
	}
	return d
}
