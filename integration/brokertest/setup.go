package brokertest

import "fmt"

// Projects and flows of [BaseSetup] and of a [GitLabFixture].
const (
	// ShopPath is the project in which the flows are enabled.
	ShopPath = "acme/web/shop"
	// ShopID is the ID of ShopPath.
	ShopID = 7
	// DocsID is the ID of acme/docs, another project of the same top-level group.
	DocsID = 8
	// WorkerFlow is run by a worker or a CI job. Its command evaluates the session's goal as a shell script.
	WorkerFlow = "developer/v1"
	// CallerFlow is run by the caller of StartSession, who receives the session token.
	CallerFlow = "triage"
)

// BaseSetup is the setup that [NewBroker] applies. The other setups in this file each replace one of its entries.
const BaseSetup = `
users:
  - { id: 101, username: developer, name: Example Developer, email: developer@example.com }
  - { id: 102, username: reporter, email: reporter@example.com }
  - { id: 103, username: outsider, email: outsider@example.com }
  - { id: 104, username: maintainer, email: maintainer@example.com }
  - { id: 105, username: colleague, email: colleague@example.com }
service_accounts:
  - { id: 900, username: duo, name: Duo Developer, email: duo@example.com }
services:
  - { name: chat-service, can: [delegate, answer], groups: [acme] }
  - { name: mute-service, can: [delegate], groups: [acme], flows: [triage] }
  - { name: gateway-service, can: [introspect], groups: [acme] }
  - { name: worker-service, can: [work], groups: [acme] }
  - { name: foreign-service, can: [delegate, introspect, work], groups: [globex] }
  - { name: audit-service, can: [audit] }
flows:
  - id: 1
    name: developer/v1
    foundational: true
    versions: [{ version: 1.0.0, command: [sh, -c, 'eval "$DUO_WORKFLOW_GOAL"'] }]
  - { id: 2, name: triage, group: acme, versions: [{ version: 1.0.0 }] }
groups:
  - id: 10
    path: acme
    members: { developer: developer, colleague: developer, reporter: reporter, maintainer: maintainer, duo: developer }
  - { id: 11, path: acme/web }
  - { id: 20, path: globex }
projects:
  - id: 7
    path: acme/web/shop
    flows:
      - { id: 773, flow: developer/v1, version: 1.0.0, service_account: duo }
      - { id: 774, flow: triage, version: 1.0.0, service_account: duo, runner: caller }
  - { id: 8, path: acme/docs }
  - { id: 9, path: globex/secret }
`

const (
	// BlockedDeveloperSetup blocks the user developer.
	BlockedDeveloperSetup = "users: [{ id: 101, username: developer, email: developer@example.com, blocked: true }]"
	// DefaultConsumerKeys is the consumerKeys argument of [BuildShopSetup] that matches BaseSetup.
	DefaultConsumerKeys = "version: 1.0.0, service_account: duo, runner: caller"
	// DefaultFlowKeys is the keys argument of [BuildCallerFlowSetup] that matches BaseSetup. More keys can be appended.
	DefaultFlowKeys = "group: acme, versions: [{ version: 1.0.0 }], "
)

// BuildAcmeSetup returns a setup of the group acme with the additional YAML keys. The group's members are reporter,
// maintainer and the "username: role" pairs in members.
func BuildAcmeSetup(members, keys string) string {
	const format = "groups: [{ id: 10, path: acme, members: { reporter: reporter, maintainer: maintainer, %s }, %s }]"
	return fmt.Sprintf(format, members, keys)
}

// BuildAcmeSettingsSetup returns a setup of the group acme with its default members and the YAML keys in settings.
func BuildAcmeSettingsSetup(settings string) string {
	return BuildAcmeSetup("developer: developer, colleague: developer, duo: developer", settings)
}

// BuildDeveloperRoleSetup returns a setup that gives the user developer the role in the group acme.
func BuildDeveloperRoleSetup(role string) string {
	return BuildAcmeSetup("duo: developer, developer: "+role, "")
}

// BuildShopSetup returns a setup of [ShopPath] with the additional YAML keys. It enables only [CallerFlow], with
// consumerKeys.
func BuildShopSetup(keys, consumerKeys string) string {
	const format = "projects: [{ id: 7, path: acme/web/shop, flows: [{ id: 774, flow: triage, %s }], %s }]"
	return fmt.Sprintf(format, consumerKeys, keys)
}

// BuildCallerFlowSetup returns a setup of [CallerFlow] with the YAML keys.
func BuildCallerFlowSetup(keys string) string {
	return "flows: [{ id: 2, name: triage, " + keys + " }]"
}

// BuildWorkerFlowSetup returns a setup of [WorkerFlow] whose only version has the YAML keys in versionKeys.
func BuildWorkerFlowSetup(versionKeys string) string {
	const format = "flows: [{ id: 1, name: developer/v1, foundational: true, versions: [{ version: 1.0.0, %s }] }]"
	return fmt.Sprintf(format, versionKeys)
}
