# yaml-language-server: $schema=../docs/setup.schema.json
# The setup file that `broker dev` applies. docs/reference/setup-file.md describes each key.

users:
  - { id: 101, username: developer, name: Example Developer, email: developer@example.com }
  - { id: 102, username: reporter, name: Example Reporter, email: reporter@example.com }
  - { id: 103, username: maintainer, name: Example Maintainer, email: maintainer@example.com }

service_accounts:
  - { id: 900, username: duo-developer, name: Duo Developer, email: duo-developer@example.com }

services:
  - { name: chatops, can: [delegate, answer], groups: [acme] }
  - { name: gateway, can: [introspect], groups: [acme] }
  - { name: on-call, can: [admin] }

flows:
  - id: 1
    name: developer/v1
    description: Commits the goal to a scratch repository, and says who the commit is by.
    foundational: true
    versions:
      - version: 1.0.0
        timeout: 5m
        command:
          - sh
          - -ec
          - |
            git init --quiet .
            printf '%s\n' "$DUO_WORKFLOW_GOAL" >GOAL.md
            git add GOAL.md
            git commit --quiet --message 'Record the goal'
            git log --format='Committed the goal.%nAuthor: %an <%ae>%nCommitter: %cn <%ce>'

  - id: 2
    name: triage
    description: Has no command. Whoever starts it gets the token, and runs the agent.
    group: acme
    versions:
      - { version: 1.0.0 }

  - id: 3
    name: ask
    description: Asks a question, and finishes once it is answered.
    group: acme
    versions:
      - version: 1.0.0
        timeout: 5m
        command:
          - sh
          - -ec
          - |
            if grep -q '"answer"' "$BROKER_INPUT_FILE"; then
              sed -n 's/^ *"answer": /You answered /p' "$BROKER_INPUT_FILE"
            else
              broker session report --status input_required --message 'Which branch should I start from?'
            fi

groups:
  - id: 10
    path: acme
    members: { developer: developer, reporter: reporter, maintainer: maintainer, duo-developer: developer }
  - { id: 11, path: acme/web }

projects:
  - id: 7
    path: acme/web/shop
    flows:
      - { id: 773, flow: developer/v1, version: 1.0.0, service_account: duo-developer }
      - { id: 774, flow: triage, version: 1.0.0, service_account: duo-developer, runner: caller }
      - { id: 775, flow: ask, version: 1.0.0, service_account: duo-developer }
