"""Alembic's environment, which keeps autogenerate away from what is resched's."""

from typing import Any

from alembic import context
from models import metadata
from sqlalchemy import create_engine, text

RESCHED_INDEXES = text("SELECT relname FROM resched.constraints JOIN pg_class ON oid = index")


def include_object(item: Any, name: str, kind: str, reflected: bool, declared: Any) -> bool:
    if kind == "index" and reflected and declared is None:
        return name not in context.get_bind().scalars(RESCHED_INDEXES).all()
    return kind != "table" or item.schema != "resched"


with create_engine(context.config.get_main_option("sqlalchemy.url")).connect() as connection:
    context.configure(connection, target_metadata=metadata, include_schemas=True, include_object=include_object)
    with context.begin_transaction():
        context.run_migrations()
