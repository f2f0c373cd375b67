# Releasing.

.PHONY: release

release:
	@scripts/install-packages test
	+@PYTHONPATH=test/python scripts/with-cluster scripts/python -m releases
