export const NIGHT = '#090c14';
export const FIRE = '#ffc24b';
export const DANGER = '#ff6473';
export const OWN_COLOUR = '#3fe0c5';
/** style.css has the same two for the score. */
export const TEAM_COLOURS = ['#52a8ff', '#ff8a47'];
/** One for each other seat in free play. */
export const RIVAL_COLOURS = ['#ff6473', '#ffd84f', '#b78cff', '#ff9a4d', '#ff8ad8', '#7db4ff', '#b5e655'];
