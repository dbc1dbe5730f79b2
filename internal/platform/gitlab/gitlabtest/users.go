package gitlabtest

import (
	"cmp"
	"strings"
)

const stateActive = "active"

// User describes a human user or a bot.
type User struct {
	ID       int64
	Username string
	Name     string
	// Email is visible only to the user.
	Email       string
	PublicEmail string
	// State defaults to "active".
	State string
	// Locked makes GitLab reject the user's tokens, as for a blocked user, although State stays "active".
	Locked bool
	// MustAcceptTerms also makes GitLab reject the user's tokens. No field of the user's JSON shows it.
	MustAcceptTerms bool
	Bot             bool
}

// PutUser adds user, or replaces the user with the same ID.
func (g *GitLab) PutUser(user User) {
	user.State = cmp.Or(user.State, stateActive)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.users[user.ID] = user
}

func (u User) canUseTokens() bool { return u.State == stateActive && !u.Locked && !u.MustAcceptTerms }

// getBlockedMessage returns the message with which GitLab rejects the tokens of u, for whom canUseTokens is false.
func (u User) getBlockedMessage() string {
	if u.MustAcceptTerms {
		return "You (@" + u.Username + ") must accept the Terms of Service in order to perform this action."
	}
	switch u.State {
	case "deactivated":
		return "Your account has been deactivated by your administrator."
	case "blocked_pending_approval":
		return "Your account is pending approval from your administrator and hence blocked."
	default:
		return "Your account has been blocked."
	}
}

type basicUserJSON struct {
	ID          int64  `json:"id"`
	Username    string `json:"username"`
	Name        string `json:"name"`
	State       string `json:"state"`
	Locked      bool   `json:"locked"`
	PublicEmail string `json:"public_email"`
	WebURL      string `json:"web_url"`
}

type userJSON struct {
	basicUserJSON
	Bot bool `json:"bot"`
}

type currentUserJSON struct {
	userJSON
	Email    string `json:"email"`
	External bool   `json:"external"`
}

func (g *GitLab) buildBasicUserJSON(userID int64) basicUserJSON {
	user := g.users[userID]
	return basicUserJSON{
		ID: userID, Username: user.Username, Name: user.Name, State: user.State, Locked: user.Locked,
		PublicEmail: user.PublicEmail, WebURL: g.URL + "/" + user.Username,
	}
}

func (g *GitLab) buildUserJSON(user User) userJSON {
	return userJSON{basicUserJSON: g.buildBasicUserJSON(user.ID), Bot: user.Bot}
}

func (g *GitLab) getCurrentUser(r *apiRequest) *response {
	return newOKResponse(currentUserJSON{userJSON: g.buildUserJSON(r.user), Email: r.user.Email})
}

func (g *GitLab) getUser(r *apiRequest) *response {
	user, found := g.users[r.getPathID("user")]
	if !found {
		return newNotFoundResponse("User")
	}
	return newOKResponse(g.buildUserJSON(user))
}

// listUsers implements only the lookup by the parameter "username".
func (g *GitLab) listUsers(r *apiRequest) *response {
	if rejection := r.requireParams("username"); rejection != nil {
		return rejection
	}
	username := r.params.Get("username")
	for _, user := range g.users {
		if strings.EqualFold(user.Username, username) {
			return r.newPageResponse([]basicUserJSON{g.buildBasicUserJSON(user.ID)})
		}
	}
	return r.newPageResponse([]basicUserJSON{})
}
