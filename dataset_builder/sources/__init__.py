"""From what the user names (folders, git URLs, packages, lists of them) to pinned projects."""
