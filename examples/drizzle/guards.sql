SELECT resched.add_constraint('reservations', key => 'room_type_id', during => 'check_in, check_out',
                              capacity_column => 'room_types.rooms', name => 'rooms_suffice');

CREATE OR REPLACE VIEW lent AS
SELECT product_id, starts, ends, quantity FROM order_lines JOIN orders ON orders.id = order_id;
SELECT resched.add_constraint('lent', key => 'product_id', during => 'starts, ends', amount => 'quantity',
                              supply => 'products', supply_key => 'id', supply_amount => 'stock',
                              name => 'stock_suffices');
