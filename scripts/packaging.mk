# Releasing.

.PHONY: release dist deb check-packages

release:
	@scripts/install-packages test
	+@PYTHONPATH=test/python/support scripts/with-cluster scripts/python -m releases

DIST = resched-$(EXTVERSION)
NOT_SOURCE = .git build resched.so node_modules __pycache__

dist: | build/
	@scripts/install-packages packages
	@rm -rf build/dist && mkdir -p build/dist/$(DIST)
	@tar -c $(NOT_SOURCE:%=--exclude=%) . | tar -x -C build/dist/$(DIST)
	@cd build/dist && zip -qrX $(DIST).zip $(DIST) && echo "build/dist/$(DIST).zip"

# For the PostgreSQL of PG_CONFIG alone, so that no other version's headers are needed.
deb:
	@scripts/install-packages deb
	+@$(SUBMAKE) -s dist >/dev/null
	@cd build/dist/$(DIST) && cp LICENSE debian/copyright && unset MAKEFLAGS MAKELEVEL && \
	export PG_SUPPORTED_VERSIONS=$$($(PG_CONFIG) --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/') && unset PG_CONFIG && \
	touch debian/control && pg_buildext updatecontrol >../deb.log && \
	dpkg-buildpackage --no-sign --build=binary >>../deb.log 2>&1 || { tail -n 40 ../deb.log; exit 1; }
	@ls build/dist/*.deb

check-packages: deb
	+@$(SUBMAKE) pytest PYTEST_FILES=test/lifecycle/test_packages.py
