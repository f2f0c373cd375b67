SELECT resched.drop_constraint('lent', 'stock_suffices');
DROP VIEW lent;
SELECT resched.drop_constraint('reservations', 'rooms_suffice');
