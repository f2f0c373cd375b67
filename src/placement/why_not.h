/*
 * why_not.h
 *	  Why a unit does not fit a site.
 */
#ifndef RESCHED_PLACEMENT_WHY_NOT_H
#define RESCHED_PLACEMENT_WHY_NOT_H

#include "placement/candidates.h"

typedef enum ObstacleKind
{
	OBSTACLE_NONE,
	OBSTACLE_MODEL,
	OBSTACLE_MAINTENANCE,
	OBSTACLE_EXCLUSIVE,
	OBSTACLE_DIMENSION,
	OBSTACLE_FRAGMENTATION,
	OBSTACLE_CORES,
	OBSTACLE_KINDS
} ObstacleKind;

typedef struct Obstacle
{
	ObstacleKind kind;

	/* Of an OBSTACLE_DIMENSION.  The capacity of an OBSTACLE_CORES is its number of cores. */
	int dimension;
	Amount capacity;
	Amount free;
	Amount asked;
} Obstacle;

/* In the site's own window.  Quotas play no part here. */
extern Obstacle site_obstacle(const Survey *survey, const Site *site, Outlook outlook);

/* Would it fit at some time from then on, if nothing else were booked? */
extern bool can_ever_fit(const Survey *survey, const Site *site);

/* What would be in the way in the site's window even then. */
extern Obstacle lasting_obstacle(const Survey *survey, const Site *site);

/* One word. */
extern const char *obstacle_name(ObstacleKind kind);

/* That word, a colon and the particulars. */
extern char *obstacle_text(const Survey *survey, const Obstacle *obstacle);

#endif
