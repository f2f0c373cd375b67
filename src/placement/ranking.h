/*
 * ranking.h
 *	  Placing units one at a time, each on the best candidate as the earlier ones have left it.
 */
#ifndef RESCHED_RANKING_H
#define RESCHED_RANKING_H

#include "placement/candidates.h"

#define MAX_REPLICAS 10000

typedef struct Ranking Ranking;

/* Of the candidates that are current. */
extern Ranking *ranking_begin(const Candidates *candidates, Assumption assume);

/* Goes on with another unit.  These must be the same instances. */
extern void ranking_ask_for(Ranking *ranking, const Candidates *candidates);

/* Gives an assignment for each of the unit's parts, or returns false if no candidate has room. */
extern bool ranking_place(Ranking *ranking, Assignment *assigned);

/* scatter.c */

/* Places the parts of a request that scatters, giving an assignment for each. */
extern bool scatter(const Candidates *candidates, Assumption assume, Assignment *assigned);

#endif
