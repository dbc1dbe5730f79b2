package identity

import (
	"context"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// AddressRefusal converts err to a refusal whose remedy is addressed to c, which may be nil. It only improves the
// guidance, so a lookup that fails leaves the general text.
func (c *Caller) AddressRefusal(ctx context.Context, err error) *brokererrors.Refusal {
	refusal := brokererrors.ToRefusal(err)
	if c == nil || c.View == nil {
		return refusal
	}
	if c.UsesGitLab() {
		ctx = c.AttributeLookups(ctx)
	}
	if reference, isMissing := refusal.GetMissingProject(); isMissing && c.View.IsProjectUnserved(ctx, reference) {
		refusal = refusal.AsProjectNotServed()
	}
	return refusal.WithDeployment(c.View.GetDeployment()).
		WithCallerAuthority(func(authority brokererrors.Authority) bool {
			return c.hasAuthority(ctx, authority)
		})
}

// hasAuthority reports whether c is an admin or a user whom authority includes. A session token never is.
func (c *Caller) hasAuthority(ctx context.Context, authority brokererrors.Authority) bool {
	namespace := authority.Namespace
	switch {
	case c.HasPermission(access.PermissionAdmin):
		return authority.IncludesAdmin
	case c.User == nil || namespace.Path == "":
		return false
	case !namespace.IsGroup:
		membership, err := c.View.LoadMembership(ctx, c.User, namespace.Path)
		return err == nil && membership.Level >= access.NamespaceProject.GetManagerLevel()
	}
	group, found, err := c.View.ResolveGroup(ctx, namespace.Path)
	if err != nil || !found {
		return false
	}
	level, err := c.View.GetGroupLevel(ctx, group, c.User.ID)
	return err == nil && level >= access.NamespaceGroup.GetManagerLevel()
}
