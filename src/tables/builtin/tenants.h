/*
 * tenants.h
 *	  The bookings that have consented to be moved or cut, whoever owns them.
 *
 * These read past row security, so nothing of what they return may reach the user.
 */
#ifndef RESCHED_TENANTS_H
#define RESCHED_TENANTS_H

#include "tables/builtin/booking_row.h"

/* One version of a row of bookings. */
typedef struct RowRef
{
	int64 id;
	ItemPointerData tid;
} RowRef;

typedef struct Tenant
{
	RowRef row;
	Span span;
	bool may_move;
	bool may_be_cut;
} Tenant;

typedef struct Tenants
{
	Tenant *items; /* by id */
	int count;
} Tenants;

typedef struct GroupMember
{
	RowRef row;
	Datum instance;
} GroupMember;

extern void tenants_define_settings(void);

/* A flexible booking that starts no later than this stays where it is. */
extern Instant frozen_until(void);

/* Those in the window that may be moved now, or cut where it starts.  Time before "present" is never cut. */
extern Tenants tenants_during(Span window, Instant present);

/* NULL if it is none. */
extern Tenant *tenants_find(Tenants tenants, int64 id);

/* False if that version is gone. */
extern bool tenant_read(RowRef row, Booking *booking);

/* The members of the booking's group that are neither cancelled nor over. */
extern List *group_members_of(int64 id);

/* Locks a list of RowRef.  False if another transaction has locked or changed one. */
extern bool rows_try_lock(const List *rows);

extern bool rows_contain(const List *rows, RowRef row);

#endif
