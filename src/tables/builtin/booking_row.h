/*
 * booking_row.h
 *	  One row of resched.bookings, as its triggers need it.
 */
#ifndef RESCHED_BOOKING_ROW_H
#define RESCHED_BOOKING_ROW_H

#include "executor/tuptable.h"

#include "tables/builtin/builtin_rules.h"
#include "util/spi.h"

typedef struct Booking
{
	int64 id;
	Datum instance;
	Datum owner; /* 0 if null */
	Span span;
	Resources demand;
	bool has_demand;
	bool exclusive;
	bool preemptible;
	Resources pins;
	Models models;
	BookingState state;
	Instant expiry;
	NullableDatum request; /* what book() was given */
	int member;
	Datum request_key;	 /* 0 if null */
	bool follows_rename; /* is it being updated to the new name of the instance that it is on? */
	bool replaces_own;	 /* is it being updated from a version that this transaction wrote? */
} Booking;

/* Refuses a row with no instance or no window. */
extern Booking booking_from_slot(const Builtin *builtin, TupleTableSlot *slot);

/* The same for a row of a query that begins with "SELECT *". */
extern Booking booking_from_result(const Builtin *builtin, const QueryResult *result, int row);

/* As one of the two built-in rules would read it, had it been written. */
extern RowVersion booking_version(const Rule *rule, const Booking *booking, RowState row_state);

/* Whether an owner has used a request key, whatever the snapshot shows. */
typedef struct RequestKeyUse
{
	Xid xid; /* in flight, or NO_XID */
	bool exists;
} RequestKeyUse;

/* Either may be 0, for null. */
extern RequestKeyUse request_key_use(const Builtin *builtin, Datum owner, Datum key);

/* A copy of the tuple with the booking's demand and pins. */
extern HeapTuple booking_store(const Builtin *builtin, const Booking *booking, HeapTuple tuple, TupleDesc descriptor);

/* Refuses a write that a user's trigger has skipped rows of, so that the call changes nothing. */
extern void require_rows_written(int written, int wanted);

/* Is this the error by which we, or the guard, say that there is no room? */
extern bool is_lack_of_room(const ErrorData *error);

/* One that setup() makes, rather than a user. */
extern bool is_booking_column(const char *name);

#endif
