#pragma once

/* Joins the network in the background, and joins it again whenever it is lost. */
void wifi_start(void);
