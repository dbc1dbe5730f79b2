# Enables a coding agent in every project of the group acme, with GitLab as the directory. See docs/guides/gitlab.md.
# Each account ID and group ID must equal the ID in GitLab.

service_accounts:
  - id: 900
    username: duo
    name: Duo Developer
    email: duo@example.com
    gitlab_token_env: BROKER_ACCOUNT_TOKEN_DUO

flows:
  - id: 1
    name: developer/v1
    description: Makes the change that the goal describes, and opens a merge request.
    foundational: true
    versions:
      - version: 1.0.0
        timeout: 1h
        env:
          # Any command that reads its task from standard input and edits the files in its working directory.
          AGENT: claude --print --permission-mode acceptEdits
        secret_env: [ANTHROPIC_API_KEY] # a masked, protected CI/CD variable of the runner project
        allowed_hosts: [api.anthropic.com]
        command:
          - sh
          - -ec
          - |
            git clone --quiet --depth 50 "$BROKER_GIT_URL" .
            target=$(git branch --show-current)
            git switch --quiet --create "$BROKER_BRANCH"
            printf '%s\n' "$DUO_WORKFLOW_GOAL" | $AGENT
            git add --all
            if git diff --cached --quiet; then
              echo 'Nothing was changed.'
              exit
            fi
            printf 'Duo session %s\n\n%s\n' "$DUO_WORKFLOW_WORKFLOW_ID" "$DUO_WORKFLOW_GOAL" | git commit --quiet --file -
            git push --quiet
            printf '{"source_branch": "%s", "target_branch": "%s", "title": "Draft: Duo session %s"}' \
              "$BROKER_BRANCH" "$target" "$DUO_WORKFLOW_WORKFLOW_ID" >"$TMPDIR/request.json"
            # Pass the token on standard input, because other users can read a process's arguments.
            printf 'Authorization: Bearer %s' "$BROKER_TOKEN" |
              curl --silent --show-error --fail-with-body --header @- --header 'Content-Type: application/json' \
                --data-binary "@$TMPDIR/request.json" "$BROKER_URL/api/v4/projects/$DUO_WORKFLOW_PROJECT_ID/merge_requests" >&2

groups:
  - id: 10
    path: acme
    flows:
      - { id: 1, flow: developer/v1, version: 1.0.0, service_account: duo, runner: gitlab_ci }
