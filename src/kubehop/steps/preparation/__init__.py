"""The steps that come before a change and disturb nothing: staging, dry starts and backups."""
