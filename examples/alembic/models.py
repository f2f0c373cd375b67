"""The tables as the application declares them, with no word of resched."""

from sqlalchemy import Column, Date, ForeignKey, Integer, MetaData, Table
from sqlalchemy.dialects.postgresql import DATERANGE

metadata = MetaData()

Table("room_types", metadata, Column("id", Integer, primary_key=True), Column("rooms", Integer, nullable=False))
Table(
    "reservations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("room_type_id", ForeignKey("room_types.id"), nullable=False),
    Column("nights", DATERANGE, nullable=False),
)

Table("products", metadata, Column("id", Integer, primary_key=True), Column("stock", Integer, nullable=False))
Table(
    "orders",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("starts", Date, nullable=False),
    Column("ends", Date, nullable=False),
)
Table(
    "order_lines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("order_id", ForeignKey("orders.id"), nullable=False),
    Column("product_id", ForeignKey("products.id"), nullable=False),
    Column("quantity", Integer, nullable=False),
)
