# The PG* variables name the server and the role.
development:
  adapter: postgresql
  database: hotel_development
  template: with_resched

test:
  adapter: postgresql
  database: hotel_test
  template: with_resched
