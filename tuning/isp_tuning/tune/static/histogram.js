// The histogram and the clipping of the pixels in view.

const WHITE = 255;

export function showHistogram(image, canvas, output) {
  const counts = [0, 1, 2].map(() => new Uint32Array(WHITE + 1)), { data } = image;
  let white = 0, black = 0;
  for (let i = 0; i < data.length; i += 4) {
    counts[0][data[i]]++;
    counts[1][data[i + 1]]++;
    counts[2][data[i + 2]]++;
    const most = Math.max(data[i], data[i + 1], data[i + 2]);
    white += most === WHITE;
    black += most === 0;
  }
  // The ends would dwarf the rest of a clipped picture.
  const top = Math.max(1, ...counts.flatMap(own => [...own.subarray(1, WHITE)]));
  const context = canvas.getContext("2d");
  context.reset();
  context.globalCompositeOperation = "lighter";
  counts.forEach((own, channel) => {
    context.fillStyle = ["#b22", "#292", "#23b"][channel];
    own.forEach((count, level) => context.fillRect(level, canvas.height, 1, -canvas.height * Math.sqrt(count / top)));
  });
  const share = count => `${(400 * count / data.length).toFixed(2)}%`;
  output.value = `In view: ${share(black)} at black, ${share(white)} at white`;
}

export function withClippingMarked(image) {
  const data = image.data.slice();
  for (let i = 0; i < data.length; i += 4) {
    const most = Math.max(data[i], data[i + 1], data[i + 2]);
    if (most === WHITE || most === 0) {
      data[i] = most;
      data[i + 1] = 0;
      data[i + 2] = WHITE - most;
    }
  }
  return new ImageData(data, image.width);
}
