/*
 * move.h
 *	  A booking that is looking for a place, and where its request and its group let it go.
 */
#ifndef RESCHED_MOVE_H
#define RESCHED_MOVE_H

#include "placement/assign.h"
#include "tables/builtin/stored_request.h"
#include "tables/builtin/tenants.h"

typedef struct BookingGroup
{
	Ties ties;
	List *members; /* GroupMember, as they are stored */
} BookingGroup;

typedef enum Fate
{
	FATE_HOMELESS,
	FATE_PLACED,
	FATE_CUT
} Fate;

typedef struct Move
{
	Booking booking; /* with the window that it is to have.  A new one has only that. */
	bool is_new;
	RowRef row;				   /* of one that is displaced */
	Request *request;		   /* for one unit */
	const BookingGroup *group; /* NULL unless it has ties */
	Fate fate;

	/* Unless it is homeless. */
	Datum instance;
	Resources demand;
	Resources pins;
} Move;

/* How far a booking may go. */
typedef enum Leeway
{
	LEEWAY_DEVICES, /* to others of its instance */
	LEEWAY_REQUEST,
	LEEWAY_INSTANCES /* even if its request named one */
} Leeway;

/* The booking as book() was asked for it.  "groups" are those that have been read so far. */
extern Move *move_of_booking(const Booking *booking, Leeway leeway, List **groups);

/* The instances that agree with the other members where "moves" leave them, and with "anchor" unless that is 0. */
extern Fleet move_fleet(const Move *move, const List *moves, Datum anchor);

/* The candidates that no other member has, if they must be apart. */
extern const Candidates *move_candidates(const Move *move, const List *moves, const Candidates *candidates);

/* Would its owner's quotas, if there are any, be charged no more than before? */
extern bool move_costs_no_more(const Move *move, const Candidates *candidates, const Assignments *assignments);

/* Copies what it needs of the assignments, which are those of its parts. */
extern void move_settle(Move *move, const Assignments *assignments);

/* NULL if none is of that booking. */
extern Move *moves_find(const List *moves, int64 id);

extern bool is_same_instance(Datum one, Datum other);

#endif
