import { sql } from "drizzle-orm";
import { date, index, integer, pgTable, pgView, serial } from "drizzle-orm/pg-core";

export const roomTypes = pgTable("room_types", {
  id: serial().primaryKey(),
  rooms: integer().notNull(),
});

export const reservations = pgTable(
  "reservations",
  {
    id: serial().primaryKey(),
    roomTypeId: integer("room_type_id").notNull().references(() => roomTypes.id),
    checkIn: date("check_in").notNull(),
    checkOut: date("check_out").notNull(),
  },
  () => [
    index("rooms_suffice_idx").using(
      "gist",
      sql`room_type_id`,
      sql`daterange(check_in, check_out, '[)') resched.window_ops`,
    ),
  ],
);

export const products = pgTable("products", {
  id: serial().primaryKey(),
  stock: integer().notNull(),
});

export const orders = pgTable("orders", {
  id: serial().primaryKey(),
  starts: date().notNull(),
  ends: date().notNull(),
});

export const orderLines = pgTable("order_lines", {
  id: serial().primaryKey(),
  orderId: integer("order_id").notNull().references(() => orders.id),
  productId: integer("product_id").notNull().references(() => products.id),
  quantity: integer().notNull(),
});

export const lent = pgView("lent", {
  productId: integer("product_id"),
  starts: date(),
  ends: date(),
  quantity: integer(),
}).existing();
