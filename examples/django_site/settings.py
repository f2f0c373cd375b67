"""The least that Django needs.  The PG* variables name the database."""

import os

DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["hotel"]
SECRET_KEY = "only an example"
USE_TZ = True
