"""Books with SQLAlchemy's ORM, is refused, and asks what is free.  The PG* variables name the database."""

from datetime import datetime, timezone
from typing import Any

from sqlalchemy import BigInteger, Column, FetchedValue, Text, cast, create_engine, func, select
from sqlalchemy.dialects.postgresql import JSONB, TSTZRANGE
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, declarative_base

Base: Any = declarative_base()


class Booking(Base):
    __tablename__ = "bookings"
    __table_args__ = ({"schema": "resched"},)

    id = Column(BigInteger, primary_key=True)
    instance = Column(Text)
    during = Column(TSTZRANGE)
    demand = Column(Text)
    pins = Column(Text, FetchedValue())


during = func.resched.span(datetime(2130, 3, 1, 9, tzinfo=timezone.utc), datetime(2130, 3, 1, 17, tzinfo=timezone.utc))

with Session(create_engine("postgresql+psycopg2://")) as session:
    for demand in ("cpu=16, gpu=6", "gpu=4"):
        booking = Booking(instance="kestrel", during=during, demand=demand)
        session.add(booking)
        try:
            session.commit()
        except IntegrityError as error:
            session.rollback()
            if error.orig.diag.sqlstate != "23P01":
                raise
            print(f"refused: {error.orig.diag.message_detail}")
        else:
            cards = session.scalar(select(func.resched.gpus(Booking.pins)).filter(Booking.id == booking.id))
            print(f"booked {booking.demand} on {booking.instance}, cards {cards}")

    free = session.scalar(select(cast(func.resched.available("kestrel", during), JSONB)))
    print(f"free: {free['cpu']} cores, {free['gpu']} cards")
