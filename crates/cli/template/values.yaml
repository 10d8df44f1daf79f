# For the Cellmesh chart. Every pod can run this image, for it has the engine in it.
image:
  repository: mygame
  tag: "1"
game: /game/libmygame.so
