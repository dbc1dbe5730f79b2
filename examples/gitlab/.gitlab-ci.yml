# The only file that the runner project needs, on its protected branch. See docs/guides/gitlab-ci.md.
spec:
  inputs:
    session_id:
      # GitLab checks inputs before workflow:rules, so without a default each push would show a failed pipeline.
      default: "0"
      regex: ^(0|[1-9][0-9]{0,17})$
---
variables:
  BROKER_URL: https://broker.example.com # the broker's --public-url

workflow:
  # Do not change this name. If the response to a pipeline creation is lost, the broker finds the pipeline by it.
  name: Duo session $[[ inputs.session_id ]]
  auto_cancel:
    on_new_commit: none # otherwise a commit to this project cancels the pipelines that wait for a runner
  rules:
    - if: $CI_PIPELINE_SOURCE == "api"

session:
  # Replace with a pinned image that contains broker, git, curl and the agent that your flows run.
  image: your-agent-image:1.0.0
  timeout: 2h # at least the longest timeout of any flow version
  retry: 0
  interruptible: false
  variables:
    GIT_STRATEGY: none
    BROKER_SESSION: $[[ inputs.session_id ]]
  id_tokens:
    BROKER_TOKEN:
      aud: $BROKER_URL
  script:
    - broker job --session "$BROKER_SESSION"
