package gitlab

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newMemberServer returns a server that responds with memberBody for user 1 in project 7, and otherwise with 404.
func newMemberServer(t *testing.T, memberBody string) *stubServer {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/", respondWith(http.StatusNotFound, `{"message": "404 Not found"}`))
	mux.Handle("/api/v4/projects/7/members/all/1", respondWith(http.StatusOK, memberBody))
	return newStubServer(t, mux)
}

func TestGetAccessLevel_RequiresEffectiveMembership(t *testing.T) {
	for _, testCase := range []struct {
		name     string
		fields   string
		expected int32
	}{
		{"active", `"state": "active"`, 30},
		{"approved", `"state": "active", "membership_state": "active"`, 30},
		{"awaiting approval", `"state": "active", "membership_state": "awaiting"`, 0},
		{"blocked user", `"state": "blocked"`, 0},
		{"locked user", `"state": "active", "locked": true`, 30},
		{"no expiry", `"state": "active", "expires_at": null`, 30},
		{"expires tomorrow", `"state": "active", "expires_at": "2000-01-02"`, 30},
		{"expires today", `"state": "active", "expires_at": "2000-01-01"`, 0},
		{"timestamp later today", `"state": "active", "expires_at": "2000-01-01T12:00:00Z"`, 0},
		{"expired yesterday", `"state": "active", "expires_at": "1999-12-31"`, 0},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				stub := newMemberServer(t, `{"id": 1, "access_level": 30, `+testCase.fields+"}")
				actual, err := stub.newCachingClient().GetAccessLevel(t.Context(), Namespace{ProjectID: 7}, 1)
				require.NoError(t, err)
				assert.Equal(t, testCase.expected, actual)
			})
		})
	}
}

func TestGetAccessLevel_ExpiresCachedMembershipAtMidnightUTC(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		time.Sleep(24*time.Hour - time.Second)
		body := `{"id": 1, "state": "active", "access_level": 30, "expires_at": "2000-01-02"}`
		stub := newMemberServer(t, body)
		client := stub.newCachingClient()
		for _, expected := range []int32{30, 0} {
			actual, err := client.GetAccessLevel(t.Context(), Namespace{ProjectID: 7}, 1)
			require.NoError(t, err)
			assert.Equal(t, expected, actual)
			time.Sleep(time.Second)
		}
		assert.Len(t, stub.listRequests(), 2, "the membership once, and the project to find its group")
	})
}

func TestGetAccessLevel_DistinguishesProjectAndGroupWithSameID(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/api/v4/groups/7/members/all/1", respondWith(200, `{"id": 1, "state": "active", "access_level": 50}`))
	mux.Handle("/api/v4/projects/7/members/all/1", respondWith(404, `{"message": "404 Not found"}`))
	client := newStubServer(t, mux).newCachingClient()
	for namespace, expected := range map[Namespace]int32{{GroupID: 7}: 50, {ProjectID: 7}: 0} {
		actual, err := client.GetAccessLevel(t.Context(), namespace, 1)
		require.NoError(t, err)
		assert.Equal(t, expected, actual)
	}
}

func TestGetAccessLevel_ReportsOutageForMissingAccessLevel(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusOK, `{"id": 1, "state": "active"}`))
	_, err := stub.newCachingClient().GetAccessLevel(t.Context(), Namespace{ProjectID: 7}, 1)
	requireReason(t, reasonUnavailable, err)
	assert.ErrorIs(t, err, errMissingFields)
}

func TestGetAccessLevel_ReportsOutageForHiddenProject(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusNotFound, `{"message": "404 Project Not Found"}`))
	_, err := stub.newCachingClient().GetAccessLevel(t.Context(), Namespace{ProjectID: 7}, 1)
	requireReason(t, reasonUnavailable, err)
}
