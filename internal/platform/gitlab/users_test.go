package gitlab

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindUser_RefreshesByUsername(t *testing.T) {
	const profileBody = `{"id": 1, "username": "bot", "state": "active", "bot": true}`
	for _, testCase := range []struct {
		name                 string
		searchBody           string
		expectedState        string
		expectedRequestCount int
	}{
		{"same user", `[{"id": 1, "username": "bot", "state": "blocked"}]`, "blocked", 2},
		{"renamed user", `[]`, "active", 3},
		{"username of another user", `[{"id": 2, "username": "bot", "state": "blocked"}]`, "active", 3},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				mux := http.NewServeMux()
				mux.Handle("/api/v4/users/1", respondWith(http.StatusOK, profileBody))
				mux.Handle("/api/v4/users", respondWith(http.StatusOK, testCase.searchBody))
				stub := newStubServer(t, mux)
				client := stub.newCachingClient()
				_, _, err := client.FindUser(t.Context(), 1)
				require.NoError(t, err)
				time.Sleep(MaxCacheAge)

				user, found, err := client.FindUser(t.Context(), 1)
				require.NoError(t, err)
				assert.True(t, found)
				assert.Equal(t, User{ID: 1, Username: "bot", State: testCase.expectedState, Bot: true}, user)
				assert.Len(t, stub.listRequests(), testCase.expectedRequestCount)
			})
		})
	}
}

func TestFindUserID_MatchesWholeUsernameIgnoringCase(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusOK, `[{"id": 1, "username": "Alice", "state": "active"}]`))
	client := NewCachingClient(stub.client, testToken, time.Hour)
	for username, expectedID := range map[string]int64{"alice": 1, "ALICE": 1, "ali": 0} {
		actualID, found, err := client.FindUserID(t.Context(), username)
		require.NoError(t, err)
		assert.Equal(t, expectedID, actualID, username)
		assert.Equal(t, expectedID != 0, found, username)
	}
	assert.Len(t, stub.listRequests(), 2)
}

func TestGetEmail_FallsBackToNoReplyAddress(t *testing.T) {
	client := newStubServer(t, http.NotFoundHandler()).newCachingClient()
	assert.Equal(t, "alice@example.com", client.GetEmail(User{PublicEmail: "alice@example.com"}))
	assert.Equal(t, "1-alice@users.noreply.gitlab.example.com", client.GetEmail(User{ID: 1, Username: "alice"}))
}

func TestGetEmail_UsesConfiguredHostname(t *testing.T) {
	stub := newStubServer(t, http.NotFoundHandler())
	client := NewDirectoryClient(stub.client, DirectoryConfig{CommitEmailHostname: "noreply.example.com"})
	assert.Equal(t, "1-alice@noreply.example.com", client.GetEmail(User{ID: 1, Username: "alice"}))
}
