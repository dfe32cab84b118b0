# Set ASSAY_URL, ASSAY_TOKEN (masked) and ASSAY_REPOSITORY under Settings, CI/CD, Variables.
.assay:
  image: python:3.13
  before_script:
    - pip install --quiet "git+$ASSAY_REPOSITORY"

suite:
  extends: .assay
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - >-
      assay run assay.yaml --baseline live --commit "$CI_COMMIT_SHA"
      --agent-url "https://$CI_COMMIT_REF_SLUG.preview.example.com/ask"
      --markdown assay.md >/dev/null
  after_script:
    - cat assay.md
  artifacts:
    when: always
    expose_as: Assay summary
    paths: [assay.md]

release:
  extends: .assay
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - assay check shop --commit "$CI_COMMIT_SHA"
    - ./release.sh
