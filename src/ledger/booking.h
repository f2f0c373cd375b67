/*
 * booking.h
 *	  One row of resched.bookings, as its triggers need it.
 */
#ifndef RESCHED_LEDGER_BOOKING_H
#define RESCHED_LEDGER_BOOKING_H

#include "executor/tuptable.h"

#include "ledger/builtin.h"

typedef struct Booking
{
	Datum instance;
	Datum owner; /* 0 if null */
	Span span;
	Resources demand;
	bool has_demand;
	bool exclusive;
	Resources pins;
	Models models;
	BookingState state;
	Instant expiry;
	const char *policy; /* that book() was given, or NULL */
	Datum request_key;	/* 0 if null */
} Booking;

/* A string from the column "request", or NULL. */
extern char *request_text(NullableDatum request, const char *key);

/* Refuses a row with no instance or no window. */
extern Booking booking_from_slot(const Builtin *builtin, TupleTableSlot *slot);

/* A transaction in flight that is writing a booking with the same owner and request key, or NO_WRITER. */
extern Writer request_writer(const Builtin *builtin, const Booking *booking);

/* A copy of the tuple with the booking's demand and pins. */
extern HeapTuple booking_store(const Builtin *builtin, const Booking *booking, HeapTuple tuple, TupleDesc descriptor);

#endif
