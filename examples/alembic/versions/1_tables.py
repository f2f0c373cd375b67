"""Create the tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import DATERANGE

revision = "1"
down_revision = None

TABLES = {
    "room_types": [sa.Column("rooms", sa.Integer, nullable=False)],
    "reservations": [
        sa.Column("room_type_id", sa.Integer, sa.ForeignKey("room_types.id"), nullable=False),
        sa.Column("nights", DATERANGE, nullable=False),
    ],
    "products": [sa.Column("stock", sa.Integer, nullable=False)],
    "orders": [sa.Column("starts", sa.Date, nullable=False), sa.Column("ends", sa.Date, nullable=False)],
    "order_lines": [
        sa.Column("order_id", sa.Integer, sa.ForeignKey("orders.id"), nullable=False),
        sa.Column("product_id", sa.Integer, sa.ForeignKey("products.id"), nullable=False),
        sa.Column("quantity", sa.Integer, nullable=False),
    ],
}


def upgrade() -> None:
    for name, columns in TABLES.items():
        op.create_table(name, sa.Column("id", sa.Integer, primary_key=True), *columns)


def downgrade() -> None:
    for name in reversed(TABLES):
        op.drop_table(name)
