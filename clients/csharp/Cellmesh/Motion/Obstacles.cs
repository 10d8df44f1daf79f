#nullable enable

namespace Cellmesh.Motion
{
    using System;

    /// <summary>What blocks one step of a <see cref="Walker"/>.</summary>
    internal readonly ref struct Obstacles
    {
        /// <summary>How often one part of a step is pushed out of what it overlaps. A corner takes two pushes.</summary>
        private const int PushesMax = 4;

        /// <summary>An overlap up to this deep, in metres, is put down to rounding.</summary>
        private const double Tolerance = 1e-3;
        private readonly Point start;
        private readonly double radius;
        private readonly WallGrid walls;
        private readonly ReadOnlySpan<Circle> bodies;

        public Obstacles(Point start, double radius, WallGrid walls, ReadOnlySpan<Circle> bodies)
        {
            this.start = start;
            this.radius = radius;
            this.walls = walls;
            this.bodies = bodies;
        }

        /// <summary>Null if the walker does not fit there.</summary>
        public Point? PushedClear(Point at)
        {
            for (var pushes = 0; pushes < PushesMax; pushes++)
            {
                var overlap = DeepestOverlap(at);
                if (overlap.Depth == 0) return at;
                at += overlap.Push;
            }

            if (DeepestOverlap(at).Depth > Tolerance) return null;
            return at;
        }

        /// <summary>Saturates at 32 bits as the server does. It is a long so that a loop up to the last tile ends.</summary>
        private static long TileOf(double coordinate) =>
            double.IsNaN(coordinate) ? 0 : (long)Math.Clamp(Math.Floor(coordinate), int.MinValue, int.MaxValue);

        /// <summary>The overlap with one obstacle.</summary>
        /// <param name="away">From the obstacle's nearest point to the walker.</param>
        /// <param name="awayAtStart">The same where the step began.</param>
        /// <param name="clearance">How far the walker keeps from that point.</param>
        private static Overlap OverlapWith(Point away, Point awayAtStart, double clearance)
        {
            var distance = away.Length;
            if (distance == 0 || distance >= clearance) return default;

            var atStart = awayAtStart.Length;
            var isInsideAlready = atStart < clearance - Tolerance;
            var depth = (isInsideAlready ? atStart : clearance) - distance;
            return new Overlap { Depth = depth, Push = away * (depth / distance) };
        }

        /// <summary>The deepest goes first, or a walker would catch on the joints between the tiles of a wall.</summary>
        private Overlap DeepestOverlap(Point at)
        {
            Overlap deepest = default;
            for (var z = TileOf(at.Z - radius); z <= TileOf(at.Z + radius); z++)
            {
                for (var x = TileOf(at.X - radius); x <= TileOf(at.X + radius); x++)
                {
                    if (walls.IsWalkable((int)x, (int)z)) continue;

                    var overlap = OverlapWith(at.AwayFromTile(x, z), start.AwayFromTile(x, z), radius);
                    if (overlap.Depth > deepest.Depth) deepest = overlap;
                }
            }

            foreach (var body in bodies)
            {
                var centre = new Point(body.X, body.Z);
                var overlap = OverlapWith(at - centre, start - centre, radius + body.Radius);
                if (overlap.Depth > deepest.Depth) deepest = overlap;
            }
            return deepest;
        }

        /// <summary>How far the walker reaches into an obstacle, or 0, and the shortest push that gets it out.</summary>
        private struct Overlap
        {
            public double Depth;
            public Point Push;
        }
    }
}
