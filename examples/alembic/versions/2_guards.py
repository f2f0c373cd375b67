"""Guard a table and a view."""

from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.execute("""
        SELECT resched.add_constraint('reservations', key => 'room_type_id', during => 'nights',
                                      capacity_column => 'room_types.rooms', name => 'rooms_suffice');

        CREATE VIEW lent AS
        SELECT product_id, starts, ends, quantity FROM order_lines JOIN orders ON orders.id = order_id;
        SELECT resched.add_constraint('lent', key => 'product_id', during => 'starts, ends', amount => 'quantity',
                                      supply => 'products', supply_key => 'id', supply_amount => 'stock',
                                      name => 'stock_suffices');
    """)


def downgrade() -> None:
    op.execute("""
        SELECT resched.drop_constraint('lent', 'stock_suffices');
        DROP VIEW lent;
        SELECT resched.drop_constraint('reservations', 'rooms_suffice');
    """)
