/*
 * slurm.h
 *	  Slurm's two small languages: host lists and generic resources (GRES).
 */
#ifndef RESCHED_SLURM_H
#define RESCHED_SLURM_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"

#define SLURM_MAX_HOSTS 100000
#define SLURM_MAX_NAME_BYTES 255

typedef enum SlurmStatus
{
	SLURM_OK,
	SLURM_UNBALANCED,
	SLURM_NO_NAME,
	SLURM_BAD_CHARACTER,
	SLURM_BAD_RANGE,
	SLURM_BAD_COUNT,
	SLURM_TOO_MANY_HOSTS,
	SLURM_NAME_TOO_LONG,
} SlurmStatus;

typedef struct HostList
{
	char **names;
	int count;
} HostList;

typedef struct Gres
{
	const char *name;
	const char *type; /* NULL if it has none */
	bool consumed;	  /* false for no_consume */
	int64_t count;
} Gres;

typedef struct GresList
{
	Gres *items;
	int count;
} GresList;

/* Expands "kes[01-04,09],r[1-2]n[1-8]", in the order written and with zero padding kept.  Spaces part names too. */
extern SlurmStatus slurm_parse_hosts(const Allocator *alloc, const char *text, HostList *hosts);

/* Reads "gpu:h100:4(S:0-1),bandwidth:no_consume:4G", where K to P are powers of 1024.  "" and "(null)" list nothing. */
extern SlurmStatus slurm_parse_gres(const Allocator *alloc, const char *text, GresList *list);

#endif
