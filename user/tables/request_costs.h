/* What the requests of each endpoint spent their time on, from their samples. */
#pragma once

#include "tables/endpoint_rows.h"

/* Fills in the costs and the causes of rows that have been measured. */
void request_costs_add(struct endpoints *endpoints);
