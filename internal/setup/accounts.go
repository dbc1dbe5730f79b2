package setup

import (
	"cmp"
	"strings"

	"example.com/broker/internal/access"
)

// accountTokenPrefix must begin every gitlab_token_env. Otherwise a setup file could make the server send any of its
// secrets as a token.
const accountTokenPrefix = "BROKER_ACCOUNT_TOKEN_"

// addAccounts adds users and serviceAccounts to the result, and indexes all accounts by username.
func (r *resolver) addAccounts(users []userEntry, serviceAccounts []serviceAccountEntry) {
	if len(users) > 0 {
		r.rejectGitLabManagedKey("users", findFirstLine(users[0].ID, users[0].Username))
	}
	idLines := linesByID{}
	for _, entry := range users {
		r.addAccount("user", entry, idLines)
	}
	for _, entry := range serviceAccounts {
		account := r.addAccount("service account", entry.User, idLines)
		account.IsServiceAccount = true
		account.CompositeIdentity = r.validator.parseBool("composite_identity", entry.CompositeIdentity, true)
		account.GitLabTokenEnv = r.validator.parseTokenVariableName(entry.GitLabTokenEnv)
	}
	getUsername := func(account *access.Account) string { return account.Username }
	r.accountIDsByUsername = r.validator.indexByName("username", r.result.Accounts, idLines, getUsername)
}

// addAccount converts entry to an account and returns it. It adds the account to the result if its ID is valid.
func (r *resolver) addAccount(kind string, entry userEntry, idLines linesByID) *access.Account {
	v := &r.validator
	v.checkRequired(kind, "username", entry.Username, entry.ID, entry.Email, entry.Name)
	v.checkRequired(kind, "email", entry.Email, entry.ID, entry.Username, entry.Name)
	account := &access.Account{
		ID:       v.parseID(kind, idLines, entry.ID, entry.Username, entry.Email, entry.Name),
		Username: v.parseString("username", entry.Username, nameFormat),
		Name:     cmp.Or(v.parseString("name", entry.Name, gitNameFormat), entry.Username.value),
		Email:    v.parseString("email", entry.Email, emailFormat),
		Blocked:  v.parseBool("blocked", entry.Blocked, false),
	}
	if account.ID != 0 {
		r.result.Accounts[account.ID] = account
	}
	return account
}

// parseTokenVariableName parses value, the optional value of gitlab_token_env.
func (v *validator) parseTokenVariableName(value scalar) string {
	v.checkVariableName("gitlab_token_env", value)
	name := value.value
	if name != "" && !strings.HasPrefix(name, accountTokenPrefix) {
		v.addProblem(value.line, "gitlab_token_env must be a variable name that begins with %s", accountTokenPrefix)
	}
	return name
}
