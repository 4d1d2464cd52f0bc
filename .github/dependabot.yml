version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: weekly}
    groups:
      compatible:
        update-types: [minor, patch]
  - package-ecosystem: github-actions
    directories: [/, /.github/actions/set-up]
    schedule: {interval: monthly}
    groups:
      actions:
        patterns: ["*"]
