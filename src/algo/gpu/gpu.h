/*
 * gpu.h
 *	  Choosing the GPUs of one instance.
 */
#ifndef RESCHED_ALGO_GPU_GPU_H
#define RESCHED_ALGO_GPU_GPU_H

#include "algo/timeline/headroom.h"

#define MAX_CARDS_ASKED 4096

/* A card whose memory is not known is booked by share alone. */
#define MEMORY_UNKNOWN ((Amount) -1)

/* The levels of a topology, tightest first: core, link and socket. */
#define CARD_LEVELS 3

typedef struct Card
{
	int ordinal;
	const char *model;				 /* or NULL */
	int numa;						 /* -1 if none */
	const char *labels[CARD_LEVELS]; /* its group at each level, or NULL */
	bool healthy;
	Amount share; /* above 1 if it is oversold */
	Amount memory;
	int share_dimension;
	int memory_dimension; /* NO_DIMENSION if the memory is unknown */

	/* During the window that is being considered. */
	Amount free_share;
	Amount free_memory;
} Card;

typedef struct Cards
{
	Card *items; /* by ordinal */
	int count;
	int room;
} Cards;

typedef struct Models
{
	const char **names; /* best first; none means any */
	int count;
	const Env *env; /* to be cancelled by, since the list may be of any length */
} Models;

/* Whether deviceAffinity must keep to as few groups as it could. */
typedef enum Affinity
{
	AFFINITY_AS_SET,
	AFFINITY_REQUIRED,
	AFFINITY_OPTIONAL
} Affinity;

typedef struct CardRequest
{
	int count;	   /* 0 if no card is asked for */
	Amount share;  /* of each card; 0 for memory alone */
	Amount memory; /* on each card; 0 if it follows from the share */
	Models models;
	Affinity affinity;
	Resources keep; /* pins whose cards come first */
	bool must_keep; /* even if they do not fit */
} CardRequest;

typedef enum CardStatus
{
	CARDS_OK,
	CARDS_NOT_WHOLE, /* more than one card, but not a whole number of them */
	CARDS_UNEVEN,	 /* the share does not divide among the cards */
	CARDS_TOO_MANY
} CardStatus;

typedef struct CardPick
{
	int ordinal;
	Amount share;
	Amount memory; /* MEMORY_UNKNOWN if the card's is */
} CardPick;

/* Spreads a demand's gpu and gpu_mem over "cards" cards, or as few as possible if that is 0. */
extern CardStatus card_request_split(CardRequest *request, Amount gpu, Amount gpu_mem, int cards);

/* Sets what is free on each card. */
extern void cards_measure(Cards *cards, const Room *room);

/* The place of the card's model among those asked for, or -1. */
extern int card_model_rank(const Card *card, const Models *models);

/* Is one of them healthy, and of one of the models? */
extern bool cards_have_model(const Cards *cards, const Models *models);

/* Do the pins that the request keeps name the card? */
extern bool card_is_kept(const Card *card, const CardRequest *request);

/* What the request would take of the card. */
extern CardPick card_charge(const Card *card, const CardRequest *request);
extern bool card_fits(const Card *card, const CardRequest *request);

/* The request's cards in the order picked, or NULL if too few fit. */
extern CardPick *cards_choose(const Env *env, const Cards *cards, const CardRequest *request);

/*
 * The cards that come nearest to fitting, for a write that is the guard's to
 * refuse.  Where too few are suitable it names cards that do not exist.
 */
extern CardPick *cards_nearest(const Env *env, const Cards *cards, const CardRequest *request);

extern Resources cards_pins(const Env *env, const CardPick *picks, int count);

#endif
