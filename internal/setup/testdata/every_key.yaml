# Sets each key to a value other than its default. A test fails if a key is missing.
users:
  - { id: 1, username: Ada, name: Åda 🦊, email: ada@example.com, blocked: true }
service_accounts:
  - id: 2
    username: bot
    name: The Bot
    email: bot@example.com
    blocked: true
    composite_identity: false
    gitlab_token_env: BROKER_ACCOUNT_TOKEN_BOT
services:
  - { name: Chat, can: [delegate, answer, introspect, work, admin, audit], groups: [acme], flows: [review, base] }
model_providers:
  - name: Anthropic
    api: anthropic
    url: https://api.example.com/
    key_env: BROKER_MODEL_KEY_ANTHROPIC
    models: [{ name: "large-*", input: 5, output: 25, cache_read: 0.000001, cache_write: 6.25, cache_write_1h: 10 }]
flows:
  - { id: 3, name: base, foundational: true, type: third_party_flow }
  - id: 4
    name: review
    description: |
      Reads.
      Comments.
    type: agent
    enabled: false
    beta: true
    plan: premium
    group: acme/web
    restricted: true
    tools: [list_duo_sessions]
    versions:
      - version: "1.10"
        draft: true
        command: [sh, -c, "true"]
        env: { LEVEL: "010" }
        secret_env: [MODEL_KEY]
        allowed_hosts: ["*.example.org", "build.example.com:8443"]
        model_provider: anthropic
        budget_usd: 2.5
        timeout: 90m
groups:
  - { id: 6, path: acme/web }
  - id: 5
    path: acme
    members: { Ada: developer, bot: security_manager }
    flows: [{ id: 8, flow: base, version: v2, runner: gitlab_ci }]
    plan: free
    tool_rules: { run_command: ask }
    mcp_servers: [{ key: docs, url: "https://docs.example.com/mcp" }]
    available_flows: [{ id: 10, flow: review, version: "1.10" }]
    settings:
      duo: false
      seats: [Ada]
      beta_features: true
      foundational_flows: false
      foundational_allowlist: [base]
      custom_flows: false
      custom_agents: false
      third_party_flows: false
      own_flows_only: true
      monthly_budget_usd: 2000
      user_monthly_budget_usd: 0
      mcp_tool_governance: false
      session_visibility: developers
projects:
  - id: 7
    path: acme/web/shop
    visibility: internal
    archived: true
    session_visibility: developers
    duo: false
    members: { Ada: owner }
    flows: [{ id: 9, flow: review, version: "1.10", service_account: bot, runner: caller }]
