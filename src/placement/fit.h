/*
 * fit.h
 *	  Whether, and on which devices, a booking would fit an instance.
 *
 * The questions, book() and the choice of cards in a plain INSERT all ask
 * here, so that they cannot disagree.
 */
#ifndef RESCHED_PLACEMENT_FIT_H
#define RESCHED_PLACEMENT_FIT_H

#include "tables/builtin/takings.h"
#include "tables/read/key_timeline.h"

/* A booking that is not yet written, apart from where and when. */
typedef struct Wish
{
	Resources demand;
	bool whole; /* the demand is to be whatever the instance has */
	bool exclusive;
	Models models;
	int cards; /* how many to spread over, or 0 */
	bool pin_cpus;
	const char *policy;

	/* Otherwise any cards that fit will do, as in a plain INSERT. */
	bool obeys_gpu_strategy;
	const char *gpu_strategy;
	Affinity affinity;

	Datum owner; /* whose quotas count, or 0 */
} Wish;

typedef struct Inquiry
{
	const Builtin *builtin;
	Reading *reading;
	Dimensions *dimensions;
	Wish wish;
	Ask ask;
	Meter *meter; /* if the owner's quotas count */
} Inquiry;

typedef struct Placement
{
	Resources demand;
	Resources pins;
	Room room;
	const CardPick *picks;
	int pick_count;
} Placement;

/* Sets which pins the reading takes in. */
extern Inquiry inquiry_begin(Reading *reading, const Wish *wish);

/* Reads what an inquiry needs of one instance. */
extern Account *inquiry_read(const Inquiry *inquiry, Datum instance, Span span);

/* Would the instance take it?  Quotas play no part here. */
extern bool inquiry_place(const Inquiry *inquiry, Account *account, Span span, Outlook outlook, Placement *placement);

/* The same in a room of the account's, from which other placements may have been taken. */
extern bool inquiry_place_in(const Inquiry *inquiry, Account *account, Span span, const Room *room,
							 Placement *placement);

/* Takes a placement out of a room. */
extern void inquiry_take(const Inquiry *inquiry, const Placement *placement, Room *room);

/* How many copies fit in the room at once, up to "most". */
extern int inquiry_count(const Inquiry *inquiry, Account *account, Span span, const Room *room, int most);

/* Adds what a booking would take, placed like this.  The owner's quotas must count. */
extern void inquiry_add_takings(const Inquiry *inquiry, Datum instance, Span span, Resources demand, Resources pins,
								Takings *takings);

/* An exclusive booking that names models needs such a card, even if it asks for none. */
extern bool lacks_model(bool exclusive, const Models *models, const Account *account);

/* Would the owner's quotas allow so much to be taken? */
extern bool inquiry_within_quotas(const Inquiry *inquiry, const Takings *takings, Span span, Outlook outlook);

/* All that the instance has throughout the span, counting only healthy cards. */
extern Resources whole_demand(const Account *account, Span span, Outlook outlook);

/* Does the ask need cards of this instance?  Refuses one that cannot be spread over cards. */
extern bool needs_cards(const Ask *ask, const Account *account);

/* Refuses a request that cannot be spread over cards. */
extern void report_card_status(const Ask *ask);

/* Refuses a null element. */
extern Models models_from_cell(NullableDatum array);

#endif
