"""A seeded storm of concurrent writes, audited while it runs."""
