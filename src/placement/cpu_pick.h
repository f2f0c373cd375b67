/*
 * cpu_pick.h
 *	  Choosing an instance's cores for a booking.
 */
#ifndef RESCHED_PLACEMENT_CPU_PICK_H
#define RESCHED_PLACEMENT_CPU_PICK_H

#include "tables/read/key_timeline.h"

typedef struct CoreWish
{
	Resources demand;
	Resources keep;		/* the pins that it has now */
	Resources cards;	/* the pins of its cards */
	const char *policy; /* or NULL */
} CoreWish;

/* Refuses an unknown name, or two NUMA policies.  NULL is no policy. */
extern CorePolicy core_policy_parse(const char *text);
extern void core_policy_check(const char *policy);

extern CoreSupply core_supply(const Account *account, const Room *room);

/* Has the request prefer the nodes of the cards among the pins. */
extern void prefer_nodes_of_cards(CoreRequest *request, const Account *account, Resources pins);

/* Gives the pins of the best plan, or returns false if there is none. */
extern bool pick_cores(const Account *account, const Room *room, const CoreWish *wish, Resources *pins);

#endif
