package gitlab

import (
	"context"
	"net/url"
	"strconv"
	"strings"
)

// stateActive is the state of a user who is not blocked, banned or deactivated, and of an approved membership.
const stateActive = "active"

// User is a human user or a bot.
type User struct {
	ID          int64  `json:"id"`
	Username    string `json:"username"`
	Name        string `json:"name"`
	State       string `json:"state"`
	Locked      bool   `json:"locked"`
	Bot         bool   `json:"bot"`
	PublicEmail string `json:"public_email"`
}

func (u User) hasRequiredFields() bool { return u.ID > 0 && u.Username != "" && u.State != "" }

// IsActive reports whether u is in the state "active". It ignores Locked, which GitLab sets temporarily after failed
// sign-ins that anyone can cause. GitLab rejects the tokens of a locked user.
func (u User) IsActive() bool { return u.State == stateActive }

// GetEmail returns the public email address of user, or GitLab's no-reply address if user has none.
func (c *CachingClient) GetEmail(user User) string {
	if user.PublicEmail != "" {
		return user.PublicEmail
	}
	hostname := c.commitEmailHostname
	if hostname == "" {
		hostname = "users.noreply." + c.URL.Hostname()
	}
	return strconv.FormatInt(user.ID, 10) + "-" + user.Username + "@" + hostname
}

// FindUser returns the user with the given id.
func (c *CachingClient) FindUser(ctx context.Context, id int64) (user User, found bool, err error) {
	return c.usersByID.findOrLoad(ctx, id, func(ctx context.Context) (User, bool, error) {
		return c.fetchUserByID(ctx, id)
	})
}

// FindUserID returns the ID of the user with the given username, which is case-insensitive.
func (c *CachingClient) FindUserID(ctx context.Context, username string) (id int64, found bool, err error) {
	username = strings.ToLower(username) // The request must use the same value as the cache key.
	user, found, err := c.usersByName.findOrLoad(ctx, username, func(ctx context.Context) (User, bool, error) {
		return c.fetchUserByName(ctx, username)
	})
	return user.ID, found, err
}

// fetchUserByID reads the user with the given id from GitLab. If the user was read before, it looks them up by
// username, because GitLab allows only 300 lookups by ID in 10 minutes, too few to refresh the users of a team. A
// lookup by username lacks only User.Bot, which never changes.
func (c *CachingClient) fetchUserByID(ctx context.Context, id int64) (User, bool, error) {
	if profile, hasProfile := c.userProfiles.Get(id); hasProfile {
		user, found, err := c.fetchUserByName(ctx, profile.Username)
		if err != nil && !isNotFound(err) {
			return User{}, false, err
		}
		if found && user.ID == id {
			user.Bot = profile.Bot
			return user, true, nil
		}
	}
	user, found, err := c.lookUpResource[User](ctx, c.newRequest("user", "/api/v4/users/"+strconv.FormatInt(id, 10)))
	if found && user.ID != id {
		return User{}, false, newWrongResourceError("user")
	}
	if found {
		c.userProfiles.Set(id, user)
	}
	return user, found, err
}

// fetchUserByName reads the user with the given username from GitLab. The result does not have User.Bot.
func (c *CachingClient) fetchUserByName(ctx context.Context, username string) (User, bool, error) {
	request := c.newRequest("username", "/api/v4/users")
	request.Query = url.Values{"username": {username}}
	users, err := c.lookUpJSON[[]User](ctx, request)
	if err != nil {
		return User{}, false, err
	}
	for _, user := range users {
		if user.hasRequiredFields() && strings.EqualFold(user.Username, username) {
			return user, true, nil
		}
	}
	return User{}, false, nil
}
